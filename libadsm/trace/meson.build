trace_library = static_library('trace', 'json.cpp', 'perfetto.cpp', 'sites.cpp', 'stopwatch.cpp', 'timeline.cpp',
  dependencies: [driver, boost, fmt])
trace = declare_dependency(link_with: trace_library, dependencies: driver)
