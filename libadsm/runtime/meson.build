settings_library = static_library('settings', 'plug_in.cpp', 'settings.cpp', dependencies: [os, fmt])
settings = declare_dependency(link_with: settings_library, include_directories: includes)

runtime_library = static_library('runtime',
  'allocation.cpp', 'context.cpp', 'copies.cpp', 'events.cpp', 'failure.cpp', 'foreign.cpp', 'fork.cpp', 'host_access.cpp',
  'kernel.cpp', 'lending.cpp',
  'kernel_plans.cpp', 'launch.cpp', 'local_rank.cpp', 'machine.cpp', 'memory_use.cpp',
  'module.cpp', 'registry.cpp', 'self_test.cpp',
  'start.cpp', 'statistics.cpp', 'streams.cpp', 'phases.cpp', 'trace_summary.cpp',
  'explain.cpp', 'inspection.cpp', 'texture_replicas.cpp', 'verify.cpp',
  'device_models.cpp', 'hints.cpp', 'merger.cpp',
  dependencies: [memory, planner, rewrite, analysis, protocols, settings, fmt])
runtime = declare_dependency(link_with: runtime_library,
  dependencies: [memory, planner, rewrite, analysis, protocols, settings])
