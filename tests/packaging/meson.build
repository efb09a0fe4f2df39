test('packaging', bats, args: ['--tap', files('installed.bats')], kwargs: shell_test)
test('subproject', bats, args: ['--tap', files('subproject.bats')], kwargs: shell_test)
