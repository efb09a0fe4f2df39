rewrite_sources = files('rewrite.cpp', 'rewrite/access.cpp', 'rewrite/builtins.cpp', 'rewrite/constants.cpp',
  'rewrite/editor.cpp', 'rewrite/environment.cpp', 'rewrite/launch.cpp', 'rewrite/origins.cpp',
  'rewrite/pointers.cpp', 'rewrite/translate.cpp')
rewrite_library = static_library('rewrite', rewrite_sources, include_directories: includes, dependencies: ptx)
rewrite = declare_dependency(link_with: rewrite_library, dependencies: ptx)

planner_library = static_library('planner', 'combine.cpp', 'cost.cpp', 'cover.cpp', 'iterations.cpp', 'kernel_form.cpp', 'ladder.cpp',
  'plan.cpp', 'staging.cpp', 'strided_set.cpp', 'survey.cpp', 'variant.cpp',
  dependencies: [transfer, analysis, rewrite, fmt])
planner = declare_dependency(link_with: planner_library, dependencies: [transfer, analysis, rewrite])
