os_sources = files(
  'command.cpp',
  'imports.cpp',
  'backing.cpp',
  'library.cpp',
  'pages.cpp',
  'private_folder.cpp',
  'machine.cpp',
  'process.cpp',
  'processor.cpp',
  'signals.cpp',
  'sparse_memory.cpp',
  'thread_pool.cpp',
  'twin_mapping.cpp',
)
os_library = static_library('os', os_sources, include_directories: includes, dependencies: [threads, dl, fmt, hwloc])
os = declare_dependency(link_with: os_library, include_directories: includes, dependencies: [threads, dl, fmt])
subdir('interpose')
