engine_test_ptx = []
foreach name, options : {'programs': [], 'programs_debug': ['-G']}
  engine_test_ptx += custom_target(input: 'programs.cu', output: name + '.ptx', depfile: name + '.d',
    command: nvcc_ptx_command + options)
endforeach

engine_test = executable('engine_test',
  'code_cache_test.cpp', 'collectives_test.cpp', 'failures_test.cpp', 'float_test.cpp', 'harness.cpp',
  'instruction_table.cpp', 'integer_test.cpp', 'memory_test.cpp', 'programs_test.cpp', engine_test_ptx,
  cpp_args: '-DPTX_FOLDER="@0@"'.format(meson.current_build_dir()),
  dependencies: [gtest, vgpu_engine], override_options: test_options)
test('engine', engine_test, timeout: 300)
