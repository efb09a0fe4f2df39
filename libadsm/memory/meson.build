memory_library = static_library('memory',
  'address_space.cpp', 'arena.cpp', 'coherence.cpp', 'eviction.cpp', 'faults.cpp', 'heap.cpp', 'ledger.cpp', 'loans.cpp',
  'open_pages.cpp',
  'policy.cpp', 'promotion.cpp', 'room.cpp', 'small_objects.cpp', 'twins.cpp',
  'uses.cpp', 'window.cpp',
  dependencies: [transfer, fmt])
memory = declare_dependency(link_with: memory_library, dependencies: transfer)
