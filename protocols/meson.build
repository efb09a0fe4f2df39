protocols_library = static_library('protocols', 'adaptive/adaptive.cpp', 'adaptive/sweeps.cpp', 'batch.cpp', 'lazy.cpp', 'rolling.cpp',
  include_directories: includes)
protocols = declare_dependency(link_with: protocols_library, include_directories: includes)
