# Each part may use those above it here, and os/.
subdir('ptx')
subdir('vgpu')
subdir('driver')
subdir('trace')
subdir('transfer')
subdir('memory')
subdir('preload')
subdir('analysis')
subdir('partition')
subdir('runtime')
subdir('api')
subdir('cudart')
subdir('map')
subdir('opencl')

exports = custom_target(input: 'exports.map', output: 'libadsm.map', depfile: 'libadsm.map.d',
  command: [cpp.cmd_array(), '-E', '-P', '-x', 'c', '-I', meson.project_source_root(), '-MD', '-MF', '@DEPFILE@',
            '-MT', '@OUTPUT@', '@INPUT@', '-o', '@OUTPUT@'])

# Never unloaded: its threads and its signal handler last as long as the process.
adsm_library = shared_library('adsm',
  link_whole: [api_front_end, cudart_front_end, map_front_end, opencl_front_end, interpose_library], dependencies: runtime,
  link_args: ['-Wl,--version-script=' + exports.full_path(), '-Wl,-z,nodelete', '-Wl,-z,now'],
  link_depends: exports, soversion: 0, install: true)
subdir('cudart/shim')
if has_opencl
  subdir('opencl/icd')
endif
subdir('ga')
