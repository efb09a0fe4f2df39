# The one use of NVIDIA's runtime: the baselines.
nvidia_runtime = [cpp.find_library('cudart_static', dirs: [cuda_include / '../lib', cuda_include / '../lib64']),
                  cpp.find_library('rt'), threads, dl]

suite = custom_target(input: 'suite.cu', kwargs: cuda_object)
benchmark_programs = [
  executable('suite_adsm', suite, kwargs: cuda_program),
  executable('suite_nvidia', suite, link_language: 'cpp', dependencies: nvidia_runtime),
  executable('overheads', custom_target(input: 'overheads.cu', kwargs: cuda_object), kwargs: cuda_program,
             dependencies: dependency('benchmark', include_type: 'system')),
]
subdir('virtual_gpu')
if has_map
  subdir('mapped')
endif
allocator_benchmark = executable('allocators', 'allocators.cpp', include_directories: public_includes,
  cpp_args: '-DADSM_MALLOC_LIBRARY="@0@"'.format(malloc_library.full_path()), link_with: adsm_library,
  dependencies: [dependency('benchmark', include_type: 'system'), dl])
alias_target('benchmarks', benchmark_programs, allocator_benchmark, virtual_gpu_benchmark, step_time_program)

opencl_loader = dependency('OpenCL', required: has_opencl and get_option('tests'))
if has_opencl and opencl_loader.found()
  opencl_benchmark = executable('opencl', 'opencl.cpp', dependencies: [opencl_loader, fmt])
endif
