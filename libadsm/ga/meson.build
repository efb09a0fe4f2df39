mpi = dependency('mpi-c', 'ompi-c', 'mpich', required: get_option('ga'), include_type: 'system')
if not mpi.found()
  subdir_done()
endif
no_mpi_bindings = ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX']
ga_includes = [includes, include_directories('../../include/adsm-ga')]

# Products are rounded before they are added, so that element-wise results do not depend on where the data is.
ga_kernels = custom_target(input: 'kernels.cu', output: 'kernels.o', depfile: 'kernels.d',
  command: [nvcc, '-std=c++20', '-O1', '--fmad=false', '-gencode=arch=compute_75,code=compute_75',
            '-Werror=all-warnings', '-Xcompiler=-Wall,-Wextra,-fPIC,-fvisibility=hidden',
            '-I' + meson.project_source_root(), '-I' + meson.project_source_root() / 'include',
            '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
ga_hot_paths = static_library('ga_hot_paths',
  'api/access.cpp', 'array.cpp', 'distribution.cpp', 'host_loops.cpp', 'shape.cpp', 'transfer.cpp',
  include_directories: ga_includes, dependencies: mpi, override_options: 'optimization=2',
  cpp_args: no_mpi_bindings + ['-ffp-contract=off', '-fwrapv', '-ftree-vectorize'])

# The rest spends its time in MPI, in adsm and in those, so it is built for a quick compile.
ga_library = shared_library('adsm-ga',
  'failure.cpp', 'group.cpp', 'node.cpp', 'operations.cpp', 'post.cpp', 'product.cpp', 'section.cpp', 'segment.cpp',
  'server.cpp', 'world.cpp', ga_kernels,
  'api/algebra.cpp', 'api/creation.cpp', 'api/memory_allocator.cpp', 'api/print.cpp', 'api/ranks.cpp', 'api/refused.cpp',
  'api/scans.cpp', 'mpi/collectives.cpp', 'mpi/held.cpp', 'mpi/link_order.cpp',
  'mpi/point_to_point.cpp', 'mpi/requests.cpp',
  include_directories: ga_includes, cpp_args: no_mpi_bindings, override_options: 'optimization=1',
  link_whole: ga_hot_paths, link_with: adsm_library, dependencies: [mpi, os],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
  link_depends: 'exports.map', soversion: 0, install: true, install_rpath: '$ORIGIN')
product += ga_library

adsm_ga_dep = declare_dependency(link_with: [ga_library, adsm_library], include_directories: ga_includes,
                                 compile_args: no_mpi_bindings, dependencies: mpi)
meson.override_dependency('adsm-ga', adsm_ga_dep)
