layout_library = static_library('layout', 'layout.cpp', 'nvcc.cpp',
  cpp_args: ['-DADSM_LIBDIR="@0@"'.format(get_option('libdir')),
             '-DADSM_INCLUDEDIR="@0@"'.format(get_option('includedir')),
             '-DADSM_BUILD_NVCC="@0@"'.format(nvcc.full_path())],
  dependencies: os)

# It does not link to libadsm: programs that it compiles need not be rebuilt when the library changes.
adsm_cli = executable('adsm', 'executable.cpp', 'main.cpp', 'probes.cpp', 'progress.cpp', 'run.cpp',
  link_with: [layout_library, compare_library, programs_library], dependencies: [os, settings, driver, fmt],
  install: true)

configure_file(input: 'source-root.in', output: 'source-root', configuration: {'root': meson.project_source_root()})
