project('adsm', 'c', 'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'c_std=c11', 'warning_level=2', 'werror=true',
                    'buildtype=release', 'optimization=2', 'libdir=lib'])

cpp = meson.get_compiler('cpp')
add_project_arguments('-fvisibility=hidden', '-DADSM_VERSION="@0@"'.format(meson.project_version()),
                      language: ['c', 'cpp'])
add_project_arguments('-fvisibility-inlines-hidden', '-Wno-missing-field-initializers',
                      language: 'cpp')
if meson.is_subproject()
  # Another project's compiler and options may warn where ours do not, and that must not stop its build.
  add_project_arguments('-Wno-error', language: ['c', 'cpp'])
endif

public_includes = include_directories('include')
includes = [include_directories('.'), public_includes]

# Only the toolkit's headers and its compiler are used: nothing links to a CUDA library.
nvcc = find_program('nvcc')
cuda_include = run_command(files('tools/cuda-include-dir'), nvcc, check: true).stdout().strip()
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_include])

threads = dependency('threads')
dl = cpp.find_library('dl')
boost = dependency('boost', version: '>= 1.81', include_type: 'system')
fmt = dependency('fmt')
hwloc = dependency('hwloc')

# All that is installed: what ./dev builds when it needs no tests. Optional parts add themselves.
product = []

subdir('os')
subdir('protocols')
subdir('libadsm')
subdir('packaging')
subdir('apps')
core_product = [adsm_cli, adsm_doctor, adsm_library, malloc_library, vgpu_library, cudart_library]
product += core_product
alias_target('product', product)

# For a project that has adsm as a subproject.
adsm_dep = declare_dependency(link_with: adsm_library, include_directories: public_includes)
meson.override_dependency('adsm', adsm_dep)
meson.override_find_program('adsm', adsm_cli)

if get_option('tests') and not meson.is_subproject()
  add_test_setup('default', is_default: true, env: {'XDG_CACHE_HOME': meson.project_build_root() / 'cache'})
  subdir('tests')
  subdir('packaging/acceptance')
endif
