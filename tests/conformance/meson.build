fatbin_command = [nvcc, '-std=c++17', '-fatbin', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@']
conformance_images = [
  custom_target(input: 'kernels.cu', output: 'kernels.fatbin', depfile: 'kernels.d',
                command: fatbin_command + '-gencode=arch=compute_75,code=compute_75'),
  custom_target(input: 'foreign.cu', output: 'foreign.fatbin', depfile: 'foreign.d',
                command: fatbin_command + '-gencode=arch=compute_80,code=sm_80'),
]
embedded_images = custom_target(input: conformance_images, output: 'images.c', capture: true,
                                command: [find_program('embed'), '@INPUT@'])

driver_test_library = static_library('driver_test_support', 'support.cpp', embedded_images,
  cpp_args: '-DADSM_VGPU_LIBRARY="@0@"'.format(vgpu_library.full_path()),
  dependencies: [driver, gtest], override_options: test_options)
driver_test_support = declare_dependency(link_with: driver_test_library, dependencies: [driver, gtest])

conformance_test = executable('conformance_test',
  'devices_test.cpp', 'kernels_test.cpp', 'main.cpp', 'memory_test.cpp', 'streams_test.cpp', 'textures_test.cpp',
  dependencies: driver_test_support, override_options: test_options)
test('conformance', conformance_test, args: '--driver=virtual', depends: vgpu_library, timeout: 300)
test('conformance-checking', conformance_test, args: ['--driver=checking', '--seed=1'], depends: vgpu_library,
     timeout: 300)
