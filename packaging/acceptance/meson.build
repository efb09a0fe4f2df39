cublas_check = executable('cublas_between_kernels',
  custom_target(input: 'cublas_between_kernels.cu', kwargs: cuda_object), kwargs: cuda_program, dependencies: os)

acceptance_files = [product, example_programs, benchmark_programs, cublas_check, conformance_test]
run_target('bundle', command: [find_program('assemble'), meson.project_build_root(),
                               meson.project_source_root() / 'dist/adsm-acceptance', acceptance_files])
