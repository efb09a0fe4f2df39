test('adaptive', executable('adaptive_test', 'adaptive_test.cpp', dependencies: [protocols, gtest]))
