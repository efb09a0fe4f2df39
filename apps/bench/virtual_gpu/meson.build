virtual_gpu_kernels = custom_target(input: 'kernels.cu', output: 'kernels.ptx',
  command: [nvcc, '-ptx', '@INPUT@', '-o', '@OUTPUT@'])
virtual_gpu_benchmark = executable('virtual_gpu', 'main.cpp', 'loops.c', virtual_gpu_kernels,
  cpp_args: '-DKERNELS_PTX="@0@"'.format(virtual_gpu_kernels.full_path()),
  dependencies: [vgpu_engine, rewrite, cpp.find_library('m')], override_options: ['optimization=2'],
  build_by_default: false)
