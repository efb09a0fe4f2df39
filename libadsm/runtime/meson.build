settings_library = static_library('settings', 'settings.cpp', include_directories: includes, dependencies: fmt)
settings = declare_dependency(link_with: settings_library, include_directories: includes)
