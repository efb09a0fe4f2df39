generate_kernels = executable('generate_kernels', 'generate_kernels.cpp', include_directories: includes,
  override_options: test_options)
generated_kernels = custom_target(output: 'generated.cu', command: [generate_kernels, '1', '100'], capture: true)

analysis_test_ptx = []
foreach name, how : {
  'kernels': ['kernels.cu', []],
  'kernels_debug': ['kernels.cu', ['-G']],
  'generated': [generated_kernels, []],
}
  analysis_test_ptx += custom_target(input: how[0], output: name + '.ptx', depfile: name + '.d',
    command: nvcc_ptx_command + how[1])
endforeach

run_generated = executable('run_generated', 'run_generated.cpp', dependencies: adsm_dep, include_directories: includes,
  override_options: test_options)

analysis_test = executable('analysis_test',
  'algebra_test.cpp', 'footprint_test.cpp', 'harness.cpp', 'recorded_test.cpp', 'unusual_test.cpp',
  analysis_test_ptx,
  cpp_args: ['-DPTX_FOLDER="@0@"'.format(meson.current_build_dir()),
             '-DRUN_GENERATED="@0@"'.format(run_generated.full_path()),
             '-DVGPU_LIBRARY="@0@"'.format(vgpu_library.full_path())],
  dependencies: [gtest, gmock, boost, analysis, driver, os], override_options: test_options)
test('analysis', analysis_test, depends: [vgpu_library, run_generated], timeout: 600)
