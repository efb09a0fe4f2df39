adsm_doctor = executable('adsm-doctor', 'main.cpp', custom_target(input: 'self_test.cu', kwargs: cuda_object),
  kwargs: cuda_program,
  dependencies: [os, settings, fmt],
  install: true, install_dir: get_option('libdir') / 'adsm', install_rpath: '$ORIGIN/..')
