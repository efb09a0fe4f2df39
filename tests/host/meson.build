host_kernels = custom_target(input: 'kernels.cu', kwargs: cuda_object)

host_test = executable('host_test', 'allocator_test.cpp', 'io_test.cpp', 'process_test.cpp', host_kernels,
  cpp_args: '-fno-builtin', kwargs: api_test_options)
test('host_memory', host_test, depends: vgpu_library, timeout: 600)

test('host_memory_opened_late',
  executable('opened_late', 'opened_late.c', include_directories: public_includes, dependencies: dl),
  args: adsm_library, depends: vgpu_library, env: {'ADSM_DEVICES': 'virtual:1'})
