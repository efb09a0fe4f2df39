gtest = dependency('gtest_main', include_type: 'system')
gmock = dependency('gmock', include_type: 'system')

# Tests spend their time in the code under test, so they are built for a quick compile.
test_options = ['optimization=0']

# For a custom_target (with a depfile) that compiles a .cu file to PTX.
nvcc_ptx_command = [nvcc, '-std=c++17', '-ptx', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@']

subdir('ptx')
subdir('conformance')
subdir('vgpu')
subdir('analysis')
subdir('partition')
subdir('protocols')
subdir('memory')
subdir('runtime')
subdir('api')
subdir('cudart')
subdir('apps')
subdir('host')
if has_map
  subdir('map')
endif
if has_opencl
  subdir('opencl')
endif
subdir('ga')
subdir('packaging')
