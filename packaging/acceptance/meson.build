cublas_check = executable('cublas_between_kernels',
  custom_target(input: 'cublas_between_kernels.cu', kwargs: cuda_object), kwargs: cuda_program, dependencies: os)

# GoogleTest programs that run on the GPUs that ADSM_DEVICES names, and need no other file.
end_to_end_tests = [api_test, cudart_test, host_test, random_program_test]

# The optional parts would need LLVM or MPI on the other machine.
acceptance_files = core_product + example_programs + benchmark_programs + end_to_end_tests
acceptance_files += [kernels_program, step_time_program, cublas_check, conformance_test]
run_target('bundle', command: [find_program('assemble'), meson.project_build_root(),
                               meson.project_source_root() / 'dist/adsm-acceptance', acceptance_files])

acceptance_paths = []
foreach file : acceptance_files
  acceptance_paths += file.full_path()
endforeach
test('acceptance_pack', bats, args: ['--tap', files('../../tests/packaging/acceptance.bats')],
     kwargs: shell_test + {'env': shell_test['env'] + {'PACK_FILES': ':'.join(acceptance_paths)},
                           'depends': acceptance_files})
