nest_generator = executable('generate_nests', 'generate_nests.cpp', override_options: test_options)

foreach name : ['command', 'results', 'random']
  test('map_' + name, bats, args: ['--tap', files(name + '.bats')],
       kwargs: shell_test + {'depends': [product, nest_generator, benchmark_programs]})
endforeach
