# The library that the loader opens. Its functions are those of libadsm, which it needs, so a process has one
# runtime even if it uses CUDA too.
opencl_folder = get_option('libdir') / 'adsm'
opencl_driver = shared_library('adsm-opencl', 'driver.c',
  include_directories: includes, link_with: adsm_library,
  install: true, install_dir: opencl_folder, install_rpath: '$ORIGIN/..')

opencl_builtins = custom_target(input: '../compiler/builtins.cl', output: opencl_builtins_name,
  depend_files: '../compiler/launch_values.h',
  command: [opencl_clang, '-cc1', '-triple', 'nvptx64-nvidia-nvcl', '-target-cpu', 'sm_75', '-target-feature', '+ptx70',
            '-cl-std=CL3.0', '-cl-ext=-all,+__opencl_c_images,+cl_khr_fp64,+__opencl_c_fp64,+cl_khr_int64_base_atomics,' +
            '+cl_khr_int64_extended_atomics,+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,' +
            '+cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics',
            '-finclude-default-header', '-O2', '-disable-llvm-passes', '-Werror', '-emit-llvm-bc', '@INPUT@', '-o', '@OUTPUT@'],
  install: true, install_dir: opencl_folder)

# The loader needs an absolute path, so tools/install writes this file again for the place that it copies to.
configure_file(input: 'adsm.icd.in', output: 'adsm.icd',
  configuration: {'folder': get_option('prefix') / opencl_folder},
  install_dir: get_option('sysconfdir') / 'OpenCL/vendors')

opencl_product = [opencl_driver, opencl_builtins]
product += opencl_product
