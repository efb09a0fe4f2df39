# clang runs as a child process: nothing links to LLVM.
opencl_option = get_option('opencl')
opencl_clang = find_program('clang-19', required: opencl_option)
libclc = dependency('libclc', required: opencl_option)
has_opencl = opencl_clang.found() and libclc.found() and cpp.has_header('CL/cl_icd.h', required: opencl_option)
opencl_front_end = []
if not has_opencl
  subdir_done()
endif

opencl_builtins_name = 'opencl-builtins.bc'
opencl_front_end = static_library('opencl_front_end',
  'compiler/adapt.cpp', 'compiler/assembly.cpp', 'compiler/binary.cpp', 'compiler/compiler.cpp',
  'compiler/options.cpp', 'compiler/printing.cpp',
  'buffer.cpp', 'context.cpp', 'device.cpp', 'dispatch.cpp', 'event.cpp', 'fill.cpp', 'kernel.cpp', 'launch.cpp',
  'object.cpp', 'platform.cpp', 'program.cpp', 'queue.cpp', 'svm.cpp', 'transfers.cpp',
  cpp_args: ['-DADSM_CLANG="@0@"'.format(opencl_clang.full_path()), '-DADSM_CLANG_NAME="clang-19"',
             '-DADSM_LIBCLC="@0@"'.format(libclc.get_variable('libexecdir') / 'nvptx64--nvidiacl.bc'),
             '-DADSM_BUILTINS="@0@"'.format(opencl_builtins_name)],
  include_directories: includes, dependencies: [os, cuda_headers, boost, fmt])
