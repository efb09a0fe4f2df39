# These need neither malloc nor the C++ library, so the preloaded heap can use them.
os_core_sources = files('limits.cpp', 'pages.cpp', 'say.cpp', 'sparse_memory.cpp')
os_sources = os_core_sources + files(
  'command.cpp',
  'disk_cache.cpp',
  'file_pages.cpp',
  'imports.cpp',
  'backing.cpp',
  'library.cpp',
  'private_folder.cpp',
  'machine.cpp',
  'process.cpp',
  'processor.cpp',
  'readable.cpp',
  'signals.cpp',
  'supervisor.cpp',
  'source_lines.cpp',
  'thread_pool.cpp',
  'twin_mapping.cpp',
)
xxhash = dependency('libxxhash').partial_dependency(compile_args: true)
os_library = static_library('os', os_sources, include_directories: includes, dependencies: [threads, dl, fmt, hwloc, xxhash])
os = declare_dependency(link_with: os_library, include_directories: includes, dependencies: [threads, dl, fmt])
subdir('interpose')
