host_test = executable('host_test', 'allocator_test.cpp', 'failure_test.cpp', 'heap_test.cpp', 'io_test.cpp', 'lending_test.cpp',
  'process_test.cpp', 'stress_test.cpp', custom_target(input: 'kernels.cu', kwargs: cuda_object),
  cpp_args: '-fno-builtin', kwargs: api_test_options)
test('host_memory', host_test, args: '--gtest_filter=-Heap.*', depends: vgpu_library, timeout: 900)

# A sanitizer replaces malloc itself, and must come first among the libraries.
if get_option('b_sanitize') == 'none'
  test('host_memory_preloaded', host_test, args: '--gtest_filter=Heap.*:Fork.*:Stress.*',
       env: {'LD_PRELOAD': malloc_library.full_path()}, depends: [vgpu_library, malloc_library], timeout: 900)

  test('host_memory_opened_late',
    executable('opened_late', 'opened_late.c', include_directories: public_includes, dependencies: dl),
    args: adsm_library, depends: vgpu_library, env: {'ADSM_DEVICES': 'virtual:1'})

  chaser = shared_library('chaser', 'chaser.c', include_directories: public_includes, link_with: adsm_library,
                          dependencies: threads)
  test('host_memory_programs', bats, args: ['--tap', files('programs.bats')],
       kwargs: shell_test + {'depends': [product, chaser]})
endif
