test('rewrite', executable('rewrite_test', 'rewrite_test.cpp', 'rewrite_property_test.cpp',
    'rewritten_run_test.cpp', 'windowed_device.cpp',
    dependencies: [rewrite, vgpu_engine, ptx_support], override_options: test_options),
  env: {'XDG_CACHE_HOME': meson.current_build_dir() / 'cache'}, timeout: 300)

partition_kernels = custom_target(input: 'kernels.cu', output: 'kernels.ptx', depfile: 'kernels.d',
  command: nvcc_ptx_command)
partition_kernels_path = '-DKERNELS="@0@"'.format(partition_kernels.full_path())
test('plan', executable('plan_test', 'plan_test.cpp', 'strided_set_test.cpp', partition_kernels,
  cpp_args: partition_kernels_path, dependencies: [planner, ptx_support], override_options: test_options),
  timeout: 300)
test('split', executable('split_test', 'split_test.cpp', partition_kernels, cpp_args: partition_kernels_path,
    dependencies: [gtest, threads, cuda_headers], include_directories: includes, link_with: adsm_library,
    override_options: test_options),
  depends: vgpu_library, timeout: 600)
