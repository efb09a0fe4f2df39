# Generated C starts with these two files, so they are built in as text.
fs = import('fs')
configure_file(input: 'prelude.hpp.in', output: 'prelude.hpp',
  configuration: {'TEXT': fs.read('abi.h') + fs.read('prelude.inc')})

vgpu_engine_sources = files(
  'builtins.cpp', 'code_cache.cpp', 'counting.cpp', 'dense_loop.cpp', 'emit_comparison.cpp', 'emit_control.cpp',
  'emit_conversion.cpp', 'emit_float.cpp', 'emit_integer.cpp', 'emit_memory.cpp', 'emit_texture.cpp',
  'emit_video.cpp', 'emitter.cpp', 'engine.cpp', 'flow.cpp', 'lane_loops.cpp', 'layout.cpp', 'pool.cpp',
  'reals.cpp', 'registers.cpp', 'rounding.cpp', 'special_registers.cpp', 'strides.cpp', 'synchronisation.cpp',
  'texture.cpp', 'thread_block.cpp', 'translate.cpp', 'worker.cpp',
)
vgpu_engine_library = static_library('vgpu_engine', vgpu_engine_sources, dependencies: [ptx, os])
vgpu_engine = declare_dependency(link_with: vgpu_engine_library, dependencies: [ptx, os])
