fs = import('fs')
nvidia_cudart = fs.parent(cuda_include) / 'lib/libcudart.so.13'

# PTX alone: ptxas would only slow the build.
cudart_compile = [nvcc, '-std=c++17', '-c', '-arch=compute_75', '-Xcompiler=-fPIC', '-Wno-deprecated-declarations',
                  '-I' + meson.project_source_root(), '-I' + meson.project_source_root() / 'include',
                  '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@']

cudart_objects = []
foreach name : ['device_test', 'libraries_test', 'memory_test', 'split_test', 'streams_test']
  cudart_objects += custom_target(input: name + '.cu', output: name + '.o', depfile: name + '.d',
    command: cudart_compile)
endforeach

separate_objects = []
foreach name : ['separate_library', 'separate_test']
  separate_objects += custom_target(input: name + '.cu', output: name + '.o', depfile: name + '.d',
    command: cudart_compile + ['-rdc=true', '--default-stream=per-thread'])
endforeach
device_link = custom_target(input: separate_objects, output: 'device_link.o',
  command: [nvcc, '-dlink', '-Xcompiler=-fPIC', '@INPUT@', '-o', '@OUTPUT@'])

cudart_test = executable('cudart_test', 'error_text_test.cpp', cudart_objects, separate_objects, device_link,
  cpp_args: '-DNVIDIA_CUDART="@0@"'.format(nvidia_cudart),
  link_with: adsm_library, dependencies: [gtest, os, cuda_headers], override_options: test_options)

foreach name, settings : {
  'one GPU': {'ADSM_DEVICES': 'virtual:1'},
  'four GPUs': {'ADSM_DEVICES': 'virtual:4', 'ADSM_SPLIT': 'always'},
  'four GPUs, checked': {'ADSM_DEVICES': 'virtual:4', 'ADSM_SPLIT': 'always', 'ADSM_VIRTUAL_CHECK': '1'},
}
  test('cudart on ' + name, cudart_test, env: settings, depends: vgpu_library, timeout: 300)
endforeach

foreign_ptx = custom_target(input: 'foreign_kernels.cu', output: 'foreign_kernels.ptx', depfile: 'foreign_ptx.d',
  command: nvcc_ptx_command)
mock_cuda = shared_library('cuda', 'mock_driver.c', soversion: 1, include_directories: public_includes,
  c_args: ['-DFOREIGN_PTX="@0@"'.format(foreign_ptx.full_path()),
           '-DVIRTUAL_GPUS="@0@"'.format(vgpu_library.full_path())],
  link_args: '-Wl,-Bsymbolic', dependencies: cuda_headers)
foreign_code = [foreign_ptx, vgpu_library, shared_module('no-ptx', link_with: adsm_library,
  sources: custom_target(input: 'foreign_kernels.cu', output: 'foreign_kernels.o',
    command: [nvcc, '-c', '-gencode=arch=compute_80,code=sm_80', '-Xcompiler=-fPIC', '@INPUT@', '-o', '@OUTPUT@']))]
foreach name : ['cublas-mock', 'driver-user']
  foreign_code += shared_module(name, 'mock_library.c', link_with: mock_cuda, dependencies: cuda_headers)
endforeach
machine_test = executable('machine_test', link_with: adsm_library, dependencies: gtest,
  sources: custom_target(input: 'machine_test.cu', output: 'machine_test.o', depfile: 'machine_test.d',
    command: cudart_compile))
test('cudart machine', machine_test, env: {'ADSM_DEVICES': 'virtual:2'}, depends: foreign_code, timeout: 300)

takeover = custom_target(input: 'takeover.cu', output: 'takeover',
  command: [nvcc, '-cudart', 'shared', '@INPUT@', '-o', '@OUTPUT@'])
test('cudart takeover', find_program('abi_test.sh'),
  args: [adsm_library, cudart_library, nvidia_cudart, takeover.full_path()], depends: [takeover, vgpu_library])
