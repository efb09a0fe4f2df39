if not mpi.found()
  subdir_done()
endif
ga_test = {'dependencies': adsm_ga_dep, 'override_options': test_options}
devices = custom_target(input: 'devices.cu', kwargs: cuda_object)

# Debian's Global Arrays is the reference. One object file serves both libraries, so it is only relinked.
ga_programs = [
  executable('mistakes', 'mistakes.c', kwargs: ga_test),
  executable('on_gpus', 'on_gpus.cpp', devices, kwargs: ga_test),
  executable('plain_mpi', 'plain_mpi.cpp', devices, kwargs: ga_test),
  shared_module('two_nodes', 'two_nodes.c', dependencies: mpi),
]
foreach name : ['cooperation', 'random_calls']
  code = static_library(name + '_code', name + '.cpp', include_directories: debian_ga_found ? includes : ga_includes,
                        cpp_args: no_mpi_bindings, dependencies: mpi, override_options: test_options)
  ga_programs += executable(name, devices, link_whole: code, link_language: 'cpp', kwargs: ga_test)
  if debian_ga_found
    ga_programs += executable(name + '_debian', 'no_devices.cpp', link_whole: code, include_directories: includes,
                              dependencies: debian_ga, override_options: test_options)
  endif
endforeach
alias_target('ga_tests', ga_programs, ga_examples, ga_benchmarks)

test('ga', bats, args: ['--tap', files('ga.bats')],
     kwargs: shell_test + {'depends': [product, ga_programs, ga_examples, ga_benchmarks]})
