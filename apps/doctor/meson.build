adsm_doctor = executable('adsm-doctor', 'bench.cpp', 'main.cpp', 'measure.cpp', custom_target(input: 'self_test.cu', kwargs: cuda_object),
  kwargs: cuda_program,
  dependencies: [os, driver, settings, vgpu_model, fmt],
  install: true, install_dir: get_option('libdir') / 'adsm', install_rpath: '$ORIGIN/..')
