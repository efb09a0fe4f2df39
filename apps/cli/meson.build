# It does not link to libadsm: programs that it compiles need not be rebuilt when the library changes.
adsm_cli = executable('adsm', 'executable.cpp', 'layout.cpp', 'main.cpp', 'nvcc.cpp', 'probes.cpp', 'progress.cpp', 'run.cpp',
  cpp_args: ['-DADSM_LIBDIR="@0@"'.format(get_option('libdir')),
             '-DADSM_INCLUDEDIR="@0@"'.format(get_option('includedir')),
             '-DADSM_BUILD_NVCC="@0@"'.format(nvcc.full_path())],
  link_with: [compare_library, programs_library], dependencies: [os, settings, driver, fmt],
  install: true)

configure_file(input: 'source-root.in', output: 'source-root', configuration: {'root': meson.project_source_root()})
