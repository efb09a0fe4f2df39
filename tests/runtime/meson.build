test('settings', executable('settings_test', 'settings_test.cpp', dependencies: [settings, fmt, gtest],
  cpp_args: '-DADSM_SETTINGS_MANUAL="@0@"'.format(meson.project_source_root() / 'docs/settings.md'),
  override_options: test_options))
test('local_rank', executable('local_rank_test', 'local_rank_test.cpp', dependencies: [runtime, gtest],
  override_options: test_options))
