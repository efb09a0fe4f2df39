example_programs = []
foreach name : ['vector_add', 'heat_stencil', 'matrix_product', 'linked_lists']
  example_programs += executable(name, custom_target(input: name + '.cu', kwargs: cuda_object), kwargs: cuda_program)
endforeach
alias_target('examples', example_programs)
