api_test_options = cuda_program + {'dependencies': [gtest, threads, dl], 'include_directories': includes,
                                   'override_options': test_options}

random_program_test = executable('random_program_test', 'random_program_test.cpp',
  kwargs: api_test_options + {'dependencies': [gtest, threads, dl, random_programs]})
test('random_programs', random_program_test, depends: vgpu_library, timeout: 900)

api_test = executable('api_test', 'device_memory_test.cpp', 'driver_calls_test.cpp', 'errors_test.cpp', 'shared_memory_test.cpp', 'traffic_test.cpp',
  custom_target(input: 'kernels.cu', kwargs: cuda_object), kwargs: api_test_options)
test('api', api_test, env: {'FATBIN_WITHOUT_PTX': conformance_images[1].full_path()},
     depends: [vgpu_library, conformance_images], timeout: 900)
