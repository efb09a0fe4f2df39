# Debian keeps each version of libclang in a folder of its own. Its C API is all that is used.
llvm = '/usr/lib/llvm-19'
libclang_headers = import('fs').is_dir(llvm / 'include') ? ['-isystem', llvm / 'include'] : []
libclang = declare_dependency(compile_args: libclang_headers)
libclang_library = cpp.find_library(libclang_headers.length() == 0 ? 'clang' : 'clang-19', has_headers: 'clang-c/Index.h',
                                    header_args: libclang_headers, required: get_option('map'))
isl = dependency('isl', version: '>= 0.24', required: get_option('map'))
has_map = libclang_library.found() and isl.found()
if not has_map
  subdir_done()
endif

adsm_map = executable('adsm-map',
  'accesses.cpp', 'affine.cpp', 'command_line.cpp', 'cuda.cpp', 'cursors.cpp', 'dependences.cpp', 'extract.cpp',
  'host.cpp', 'isl.cpp', 'liveness.cpp', 'loop_syntax.cpp', 'main.cpp', 'model.cpp', 'pivots.cpp', 'preprocessed.cpp', 'print_isl.cpp',
  'print_source.cpp', 'privatise.cpp', 'reader.cpp', 'reductions.cpp', 'regions.cpp', 'schedule.cpp',
  'simplify.cpp', 'steps.cpp', 'subscripts.cpp', 'syntax.cpp', 'thread_code.cpp', 'tile_plan.cpp', 'tiles.cpp',
  link_with: layout_library, dependencies: [os, fmt, libclang, libclang_library, isl],
  # Its time is spent in isl and libclang.
  override_options: ['optimization=0'],
  install: true, install_dir: get_option('libdir') / 'adsm')
product += adsm_map
