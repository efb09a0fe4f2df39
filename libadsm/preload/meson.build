# It is loaded into every process of a pipeline, C programs too, so it needs nothing but libc. Its own containers
# use its own operator new, whatever the program defines. A sanitizer would replace malloc itself.
malloc_library = shared_library('adsm-malloc',
  'large_objects.cpp', 'malloc.cpp', '../memory/address_space.cpp', '../memory/small_objects.cpp', os_core_sources,
  include_directories: includes,
  cpp_args: ['-fno-exceptions', '-fno-sized-deallocation', '-fno-builtin-malloc', '-fno-builtin-calloc', '-fno-plt',
             '-ffunction-sections', '-fno-sanitize=all'],
  link_args: ['-static-libstdc++', '-static-libgcc', '-fno-sanitize=all', '-Wl,--gc-sections', '-Wl,-Bsymbolic',
              '-Wl,-z,nodelete', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map', override_options: ['optimization=2'], soversion: 0, install: true)
