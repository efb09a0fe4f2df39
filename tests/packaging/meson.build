test('packaging', bats, args: ['--tap', files('installed.bats')], kwargs: shell_test)
# It builds the library a second time, so it starts first.
test('subproject', bats, args: ['--tap', files('subproject.bats')], kwargs: shell_test, priority: 10)
