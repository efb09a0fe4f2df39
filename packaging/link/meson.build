foreach name : ['libcudart.so', 'libcudart_static.a']
  configure_file(input: 'cudart.ld.in', output: name, configuration: {'library': 'adsm'},
                 install_dir: get_option('libdir') / 'adsm/link')
endforeach
