map_front_end = static_library('map_front_end', 'arrays.cpp', 'region.cpp',
  dependencies: runtime.partial_dependency(compile_args: true, includes: true))
