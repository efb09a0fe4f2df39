opencl_test = executable('opencl_test',
  'errors_test.cpp', 'events_test.cpp', 'kernels_test.cpp', 'memory_test.cpp', 'programs_test.cpp', 'support.cpp',
  dependencies: [gtest, opencl_loader, os], override_options: test_options)

# One program, with expected values of its own, on PoCL and on adsm.
test('opencl_pocl', opencl_test, timeout: 300, suite: 'opencl',
  env: {'OCL_ICD_VENDORS': 'pocl.icd', 'EXPECTED_PLATFORM': 'Portable Computing Language'})
foreach name, options : {
  '1': ['--devices', 'virtual:1'],
  '3': ['--devices', 'virtual:3', '--split', 'always'],
  '4': ['--devices', 'virtual:4', '--split', 'always'],
}
  test('opencl_' + name, adsm_cli, args: ['run', options, '--', opencl_test], depends: product, timeout: 300, suite: 'opencl',
    env: {'EXPECTED_PLATFORM': 'adsm'})
endforeach

opencl_twins = executable('twins', custom_target(input: 'twins.cu', kwargs: cuda_object), kwargs: cuda_program,
                          dependencies: opencl_loader)
test('opencl_programs', bats, args: ['--tap', files('opencl.bats')],
     kwargs: shell_test + {'depends': [product, opencl_twins], 'suite': 'opencl'})
