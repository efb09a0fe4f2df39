analysis_library = static_library('analysis',
  'effects.cpp', 'evaluator.cpp', 'flow.cpp', 'footprint.cpp', 'frame.cpp', 'graph.cpp', 'linear.cpp',
  'operations.cpp', 'projection.cpp', 'provenance.cpp', 'ranges.cpp', 'real.cpp', 'recurrence.cpp',
  'relevance.cpp', 'storage.cpp', 'summary.cpp', 'textures.cpp',
  include_directories: includes, dependencies: [ptx, small_vector])
analysis = declare_dependency(link_with: analysis_library, dependencies: ptx)
