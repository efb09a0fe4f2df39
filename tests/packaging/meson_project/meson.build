project('user', 'cpp')

adsm = dependency('adsm', fallback: 'adsm')
object = custom_target(input: 'square.cu', output: 'square.o',
                       command: [find_program('adsm'), 'nvcc', '-c', '@INPUT@', '-o', '@OUTPUT@'])
executable('square', object, link_language: 'cpp', dependencies: adsm)
