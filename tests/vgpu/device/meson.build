mock_driver = shared_module('mock-driver', 'mock_driver.c')
unloadable_driver = shared_module('unloadable-driver', 'mock_driver.c', c_args: '-DMOCK_UNLOADABLE')

device_test = executable('device_test', vgpu_adversary_source,
  'adversary_test.cpp', 'checking_test.cpp', 'loading_test.cpp', 'machine_test.cpp', 'model_test.cpp',
  cpp_args: ['-DADSM_MOCK_DRIVER="@0@"'.format(mock_driver.full_path()),
             '-DADSM_UNLOADABLE_DRIVER="@0@"'.format(unloadable_driver.full_path())],
  dependencies: [driver_test_support, vgpu_model], override_options: test_options)
test('device', device_test, depends: [vgpu_library, mock_driver, unloadable_driver], timeout: 300)
