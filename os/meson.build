# These need neither malloc nor the C++ library, so the preloaded heap can use them.
os_core_sources = files('limits.cpp', 'pages.cpp', 'say.cpp', 'sparse_memory.cpp')
os_sources = os_core_sources + files(
  'command.cpp',
  'imports.cpp',
  'backing.cpp',
  'library.cpp',
  'private_folder.cpp',
  'machine.cpp',
  'process.cpp',
  'processor.cpp',
  'signals.cpp',
  'supervisor.cpp',
  'thread_pool.cpp',
  'twin_mapping.cpp',
)
# It comes with GCC, and its header lies among GCC's own, where other compilers and clang-tidy do not look.
backtrace_header = run_command(cpp.cmd_array(), '-print-file-name=include/backtrace.h', check: true).stdout().strip()
backtrace = declare_dependency(dependencies: cpp.find_library('backtrace'),
                               compile_args: '-idirafter' + import('fs').parent(backtrace_header))
source_lines = static_library('source_lines', 'source_lines.cpp', include_directories: includes, dependencies: backtrace)
os_library = static_library('os', os_sources, include_directories: includes, dependencies: [threads, dl, fmt, hwloc])
os = declare_dependency(link_with: os_library, include_directories: includes, dependencies: [threads, dl, fmt])
subdir('interpose')
