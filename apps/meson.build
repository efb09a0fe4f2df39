# For a custom_target that compiles a .cu file, and for the executable that links it to libadsm. Meson's own CUDA
# support would link NVIDIA's runtime, and does not track headers.
cuda_object = {
  'output': '@BASENAME@.o',
  'depfile': '@BASENAME@.d',
  'command': [nvcc, '-std=c++20', '-O2', '-Werror=all-warnings', '-Xcompiler=-Wall,-Wextra,-g1',
              '-I' + meson.project_source_root(), '-I' + meson.project_source_root() / 'include',
              '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
}
cuda_program = {'link_with': adsm_library, 'link_language': 'cpp'}

subdir('check-protocol')
subdir('compare')
subdir('cli')
subdir('doctor')
subdir('map')
if not meson.is_subproject()
  subdir('examples')
  subdir('kernels')
  subdir('bench')
  if mpi.found()
    subdir('ga')
  endif
endif
