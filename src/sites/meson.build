sites = declare_dependency(dependencies: elf)
