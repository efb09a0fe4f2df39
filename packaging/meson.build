subdir('link')

install_subdir(meson.project_source_root() / 'include/adsm', install_dir: get_option('includedir'),
               exclude_files: 'virtual.h')

# The installed files name no absolute path, so the tree may be moved.
upwards = []
foreach folder : get_option('libdir').split('/')
  upwards += '..'
endforeach
package = {'version': meson.project_version(), 'includedir': get_option('includedir'),
           'library_to_prefix': '/'.join(upwards)}
configure_file(input: 'adsm.pc.in', output: 'adsm.pc', configuration: package,
               install_dir: get_option('libdir') / 'pkgconfig')

if mpi.found()
  install_subdir(meson.project_source_root() / 'include/adsm-ga', install_dir: get_option('includedir'))
  configure_file(input: 'adsm-ga.pc.in', output: 'adsm-ga.pc', configuration: package + {'mpi': mpi.name()},
                 install_dir: get_option('libdir') / 'pkgconfig')
endif

cmake_folder = get_option('libdir') / 'cmake/adsm'
configure_file(input: 'adsmConfig.cmake.in', output: 'adsmConfig.cmake', configuration: package,
               install_dir: cmake_folder)
configure_file(input: 'adsmConfigVersion.cmake.in', output: 'adsmConfigVersion.cmake', configuration: package,
               install_dir: cmake_folder)

install_data('adsm.gdb', install_dir: get_option('datadir') / 'adsm')
