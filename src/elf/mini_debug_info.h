// MiniDebugInfo: a compressed ELF file in the section .gnu_debugdata, with the function symbols
// that .dynsym lacks. Fedora and its relatives strip their programs so.
#pragma once

#include "base/handle.h"
#include "elf/elf_file.h"

namespace proctap::elf {

// That file, in memory. Empty if there is none, or if it is damaged or beyond 256 MiB.
Fd open_mini_debug_info(const ElfFile& file);

}  // namespace proctap::elf
