transfer_library = static_library('transfer', 'copy.cpp', 'copy_engine.cpp', 'machine.cpp', 'queue.cpp', 'range.cpp',
  dependencies: [driver, boost, fmt])
transfer = declare_dependency(link_with: transfer_library, dependencies: [driver, boost])
