driver_library = static_library('driver', 'driver.cpp',
  include_directories: includes, dependencies: [os, cuda_headers, fmt])
driver = declare_dependency(link_with: driver_library, dependencies: [os, cuda_headers])
