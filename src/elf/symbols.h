// The symbol tables of a 64-bit ELF file.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "elf/elf_file.h"
#include "elf/origin.h"

namespace proctap::elf {

struct SymbolTable {
  std::span<const Elf64_Sym> symbols;
  std::string_view names;

  // Without a version suffix such as "@GLIBC_2.2.5".
  [[nodiscard]] std::string_view name_of(const Elf64_Sym& symbol) const;
};

// Whether the symbol stands for an address in this file.
bool is_placed(const Elf64_Sym& symbol);

// Passes .symtab, the separate debug file's .symtab, .dynsym and MiniDebugInfo, of those that can
// be read, to `visit`, until that returns true. A table is valid during the call.
void visit_symbol_tables(const ElfFile& file, const FileOrigin& origin,
                         const std::function<bool(const SymbolTable&)>& visit);
// The same, given the debug file, or null.
void visit_symbol_tables(const ElfFile& file, const ElfFile* debug,
                         const std::function<bool(const SymbolTable&)>& visit);

struct SymbolAddress {
  enum class State : std::uint8_t { missing, found, ambiguous };
  State state = State::missing;
  std::uint64_t address = 0;
};
using SymbolAddresses = std::map<std::string, SymbolAddress, std::less<>>;

// Fills in the link-time address for each name in `wanted`.
void resolve_symbols(const ElfFile& file, const FileOrigin& origin, SymbolAddresses& wanted);

}  // namespace proctap::elf
