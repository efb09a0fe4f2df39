cublas_check = executable('cublas_between_kernels',
  custom_target(input: 'cublas_between_kernels.cu', kwargs: cuda_object), kwargs: cuda_program, dependencies: os)
