vgpu_device_sources = files(
  'adversary.cpp',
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
if not is_variable('vgpu_engine')
  vgpu_engine = declare_dependency(sources: files('no_engine.cpp'))
endif
vgpu_library = shared_library('adsm-vgpu', vgpu_device_sources,
  include_directories: includes,
  dependencies: [vgpu_engine, ptx, os, cuda_headers],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  install: true,
  install_dir: get_option('libdir') / 'adsm')
