test('settings', executable('settings_test', 'settings_test.cpp', dependencies: [settings, fmt, gtest],
  cpp_args: '-DADSM_SETTINGS_MANUAL="@0@"'.format(meson.project_source_root() / 'docs/settings.md'),
  override_options: test_options))
