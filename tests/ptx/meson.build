# Device code from real compilers, which the tests of the rewriter use too.
ptxas = find_program('ptxas', dirs: import('fs').parent(nvcc.full_path()))
clang = find_program('clang-19', 'clang')

samples = [import('fs').copyfile('samples/syntax.ptx')]
foreach name, sample : {
  'kernels.ptx': ['kernels.cu', ['-ptx']],
  'kernels_debug.ptx': ['kernels.cu', ['-ptx', '-G']],
  'kernels_lineinfo_sm90.ptx': ['kernels.cu', ['-ptx', '-lineinfo', '-arch=sm_90']],
  'kernels_sm100.ptx': ['kernels.cu', ['-ptx', '-arch=sm_100']],
  'modern.ptx': ['modern.cu', ['-ptx', '-arch=sm_80']],
  'library.ptx': ['library.cu', ['-ptx', '-arch=sm_90']],
  'caller.ptx': ['caller.cu', ['-ptx', '-rdc=true']],
  'callee.ptx': ['callee.cu', ['-ptx', '-rdc=true']],
  'zstd.fatbin': ['syntax.ptx', ['-fatbin', '-arch=sm_75']],
  'lz4.fatbin': ['syntax.ptx', ['-fatbin', '-arch=sm_75', '--compress-mode=speed']],
  'plain.fatbin': ['syntax.ptx', ['-fatbin', '-arch=sm_75', '--no-compress']],
  'no_ptx.fatbin': ['syntax.ptx', ['-fatbin', '-gencode=arch=compute_75,code=sm_75']],
  'syntax.cubin': ['syntax.ptx', ['-cubin', '-arch=sm_75']],
  'targets.fatbin': ['callee.cu', ['-fatbin', '-gencode=arch=compute_80,code=compute_80',
                     '-gencode=arch=compute_90a,code=compute_90a', '-gencode=arch=compute_100f,code=compute_100f']],
}
  samples += custom_target(name, input: 'samples' / sample[0], output: name,
    command: [nvcc, '-std=c++17', '@INPUT@', '-o', '@OUTPUT@', sample[1]])
endforeach
clang_cuda = ['-x', 'cuda', '--cuda-device-only', '--cuda-gpu-arch=sm_75', '-nocudainc', '-nocudalib',
              '-Wno-unknown-cuda-version', '-Xclang', '-target-feature', '-Xclang', '+ptx70']
foreach name, sample : {
  'clang.ptx': ['clang.cu', [clang_cuda, '-O2']],
  'clang_debug.ptx': ['clang.cu', [clang_cuda, '-O0', '-g']],
  'opencl.ptx': ['opencl.cl', ['--target=nvptx64-nvidia-nvcl', '-march=sm_75', '-cl-no-stdinc', '-O2']],
}
  samples += custom_target(name, input: 'samples' / sample[0], output: name,
    command: [clang, sample[1], '-S', '@INPUT@', '-o', '@OUTPUT@'])
endforeach

ptx_support_library = static_library('ptx_support', 'support.cpp', samples,
  cpp_args: ['-DSAMPLES="@0@"'.format(meson.current_build_dir()), '-DPTXAS="@0@"'.format(ptxas.full_path())],
  dependencies: [ptx, os], override_options: test_options)
ptx_support = declare_dependency(link_with: ptx_support_library, dependencies: [ptx, gtest, gmock])

test('ptx', executable('ptx_test', 'parse_test.cpp', 'image_test.cpp', 'mutation_test.cpp', 'fuzz/readers.cpp',
  dependencies: [ptx_support, rewrite], override_options: test_options), timeout: 300)
