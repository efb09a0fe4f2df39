# Each part may use those above it here, and os/.
subdir('ptx')
subdir('vgpu')
subdir('driver')
subdir('transfer')
subdir('memory')
subdir('analysis')
subdir('partition')
subdir('runtime')
subdir('api')
subdir('cudart')

# Never unloaded: its threads and its signal handler last as long as the process.
adsm_library = shared_library('adsm',
  link_whole: [api_front_end, cudart_front_end], dependencies: runtime,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
  link_depends: 'exports.map', soversion: 0, install: true)
subdir('cudart/shim')
