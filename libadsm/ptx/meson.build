ptx_sources = files('image.cpp', 'ir.cpp', 'link.cpp', 'print.cpp', 'reach.cpp',
  'parser/constant.cpp', 'parser/declaration.cpp', 'parser/function.cpp', 'parser/header.cpp',
  'parser/instruction.cpp', 'parser/lexer.cpp', 'parser/module.cpp', 'parser/scopes.cpp')
ptx_library = static_library('ptx', ptx_sources,
  include_directories: includes, dependencies: [dependency('libzstd'), dependency('liblz4')])
ptx = declare_dependency(link_with: ptx_library, include_directories: includes)
