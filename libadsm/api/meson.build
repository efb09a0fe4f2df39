api_front_end = static_library('api_front_end', 'boundary.cpp', 'hints.cpp', 'lending.cpp', 'machine.cpp', 'memory.cpp', 'work.cpp',
  include_directories: includes, dependencies: [cuda_headers, fmt])
