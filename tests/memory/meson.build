test('ranges', executable('ranges_test', 'ranges_test.cpp', dependencies: [transfer, gtest],
  override_options: test_options))
