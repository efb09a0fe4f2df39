test('rewrite', executable('rewrite_test', 'rewrite_test.cpp', 'rewrite_property_test.cpp',
    'rewritten_run_test.cpp', 'windowed_device.cpp',
    dependencies: [rewrite, vgpu_engine, ptx_support], override_options: test_options),
  env: {'XDG_CACHE_HOME': meson.current_build_dir() / 'cache'}, timeout: 300)
