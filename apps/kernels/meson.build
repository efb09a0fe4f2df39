kernel_objects = []
foreach name : ['dense', 'structured', 'irregular', 'timing']
  kernel_objects += custom_target(input: name + '.cu', kwargs: cuda_object)
endforeach
kernels_program = executable('kernels', 'main.cpp', kernel_objects, include_directories: includes, kwargs: cuda_program)
step_time_program = executable('step_time', 'step_time.cpp', kernel_objects, include_directories: includes,
  kwargs: cuda_program, dependencies: os)
