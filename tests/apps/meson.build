bats = find_program('bats')
shell_test = {
  'protocol': 'tap',
  'timeout': 900,
  'env': {'BUILD': meson.project_build_root(), 'SOURCE': meson.project_source_root(), 'NVCC': nvcc.full_path()},
  'depends': [product, example_programs, kernels_program, step_time_program, benchmark_programs],
}

foreach name : ['nvcc', 'run', 'doctor', 'examples', 'kernels', 'model', 'explain', 'compare', 'report', 'check-protocol', 'trace', 'bench', 'dev']
  test('apps_' + name, bats, args: ['--tap', files(name + '.bats')], kwargs: shell_test)
endforeach
