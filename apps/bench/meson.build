google_benchmark = dependency('benchmark', include_type: 'system')

# The one use of NVIDIA's runtime: the baselines.
nvidia_runtime = [cpp.find_library('cudart_static', dirs: [cuda_include / '../lib', cuda_include / '../lib64']),
                  cpp.find_library('rt'), threads, dl]

transfers = custom_target(input: 'transfers.cu', kwargs: cuda_object)
benchmark_programs = [
  executable('transfers_adsm', transfers, kwargs: cuda_program, dependencies: google_benchmark),
  executable('transfers_nvidia', transfers, link_language: 'cpp', dependencies: [google_benchmark, nvidia_runtime]),
  executable('faults', custom_target(input: 'faults.cu', kwargs: cuda_object), kwargs: cuda_program,
             dependencies: google_benchmark),
]
subdir('virtual_gpu')
alias_target('benchmarks', benchmark_programs, virtual_gpu_benchmark)
