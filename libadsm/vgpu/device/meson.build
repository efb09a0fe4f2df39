vgpu_adversary_source = files('adversary.cpp')  # also tested on its own
vgpu_device_sources = vgpu_adversary_source + files(
  'allocations.cpp',
  'array.cpp',
  'copies.cpp',
  'exports.cpp',
  'failure.cpp',
  'launch.cpp',
  'machine.cpp',
  'memory.cpp',
  'module.cpp',
  'observer.cpp',
  'properties.cpp',
  'scheduler.cpp',
  'storage.cpp',
  'streams.cpp',
)
vgpu_library = shared_library('adsm-vgpu', vgpu_device_sources,
  include_directories: includes,
  dependencies: [vgpu_engine, ptx, os, cuda_headers],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  install: true,
  install_dir: get_option('libdir') / 'adsm')
