# Linked whole into libadsm, and into nothing else. A sanitizer makes these calls before it is ready for
# instrumented code, and a handler's small stack has no room for lazy binding.
interpose_library = static_library('interpose', 'calls.cpp', 'fault_signals.cpp', 'staging.cpp',
  cpp_args: ['-fno-sanitize=all', '-fno-plt', '-U_FORTIFY_SOURCE'], dependencies: os,
  override_options: ['optimization=2'])
