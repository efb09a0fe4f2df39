profiles = ''
foreach name : ['pcie2', 'pcie5', 'nvlink8', 'nvlink16']
  profiles += '{"' + name + '", R"profile(' + import('fs').read('profiles' / name + '.ini') + ')profile"},'
endforeach
configure_file(input: 'built_in.hpp.in', output: 'built_in.hpp', configuration: {'PROFILES': profiles})

vgpu_model_library = static_library('vgpu_model', 'host_clock.cpp', 'profile.cpp', 'resources.cpp', 'topology.cpp',
  dependencies: os)
vgpu_model = declare_dependency(link_with: vgpu_model_library, dependencies: os)
