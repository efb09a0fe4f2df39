ga_cuda_object = cuda_object + {'command': cuda_object['command'] + ['-I' + meson.project_source_root() / 'include/adsm-ga']}

ga_examples = []
foreach name : ['ga_stencil', 'ga_product']
  ga_examples += executable(name, custom_target(input: name + '.cu', kwargs: ga_cuda_object),
                            link_language: 'cpp', dependencies: adsm_ga_dep)
endforeach

# Debian's Global Arrays, which the benchmark and the tests compare with.
debian_ga = [mpi]
debian_ga_found = true
foreach name : ['ga-openmpi', 'armci-openmpi', 'scalapack-openmpi', 'lapack', 'blas', 'gfortran', 'm']
  debian_ga += cpp.find_library(name, required: false)
  debian_ga_found = debian_ga_found and debian_ga[-1].found()
endforeach

ga_benchmarks = [executable('one_sided', 'one_sided.c', dependencies: adsm_ga_dep)]
if debian_ga_found
  ga_benchmarks += executable('one_sided_debian', 'one_sided.c', dependencies: debian_ga)
endif
alias_target('ga_benchmarks', ga_benchmarks)
