sites_lib = static_library('sites', 'expression.cpp', dependencies: elf)
sites = declare_dependency(link_with: sites_lib, dependencies: elf)
