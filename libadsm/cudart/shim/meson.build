# Stands in for NVIDIA's library under a program built with `-cudart shared`. It defines only the symbol version
# that such a program asks for. The functions are those of libadsm, which it needs, so there is one runtime
# however a process reaches it.
cudart_library = shared_library('cudart', 'shim.c',
  soversion: '13',
  include_directories: public_includes,
  link_with: adsm_library,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'version.map',
  link_depends: 'version.map',
  install: true,
  install_dir: get_option('libdir') / 'adsm',
  install_rpath: '$ORIGIN/..')
