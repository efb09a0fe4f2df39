# GCC reports reads past the inline buffer of Boost's small_vector, on paths that cannot be taken.
small_vector = declare_dependency(dependencies: boost,
  compile_args: cpp.get_supported_arguments('-Wno-stringop-overread'))

transfer_library = static_library('transfer', 'copy.cpp', 'copy_engine.cpp', 'feeder.cpp', 'machine.cpp', 'queue.cpp', 'range.cpp',
  'stager.cpp', 'timers.cpp',
  dependencies: [trace, small_vector, fmt])
transfer = declare_dependency(link_with: transfer_library, dependencies: [trace, small_vector])
