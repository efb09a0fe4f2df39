mapped_loops = custom_target(input: 'loops.c', output: 'loops.o', depend_files: 'loops.h',
  command: [adsm_map, '-O2', '-fPIC', '-ffp-contract=fast', '-c', '@INPUT@', '-o', '@OUTPUT@'])
by_hand = custom_target(input: 'compare.cu', output: 'by_hand.o', depfile: 'by_hand.d',
  command: cuda_object['command'] + '-DBY_HAND')
benchmark_programs += [
  executable('mapped', custom_target(input: 'compare.cu', kwargs: cuda_object), mapped_loops, kwargs: cuda_program),
  executable('by_hand', by_hand, link_language: 'cpp', dependencies: nvidia_runtime),
  # Where there is no GPU, NVIDIA's runtime cannot run.
  executable('by_hand_on_adsm', by_hand, kwargs: cuda_program),
]
