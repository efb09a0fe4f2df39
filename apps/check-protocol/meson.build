# Random programs as data, for the command and for the tests.
programs_library = static_library('random_programs', 'check.cpp', 'generator.cpp', 'program.cpp', 'shrink.cpp',
  dependencies: [os, settings, fmt])

interpreter_library = static_library('interpreter', 'interpreter.cpp',
  custom_target(input: 'kernels.cu', kwargs: cuda_object),
  include_directories: includes, dependencies: cuda_headers)
random_programs = declare_dependency(link_with: [interpreter_library, programs_library], include_directories: includes)

product += executable('adsm-check-protocol', 'main.cpp', kwargs: cuda_program, dependencies: [random_programs, threads],
  install: true, install_dir: get_option('libdir') / 'adsm', install_rpath: '$ORIGIN/..')
