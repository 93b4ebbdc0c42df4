// The function symbols of a file, from all of its tables, and those that a pattern matches.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "elf/elf_file.h"
#include "functions/names.h"

namespace proctap::functions {

enum class Language : std::uint8_t {
  c,  // and all that share its ABI
  rust,
  go,
  go_on_stack,  // Go's assembly, and Go before 1.18: no register is known to hold anything
};

struct Symbol {
  std::string raw;  // without a version
  Name name;
  std::uint64_t address = 0, size = 0;
  Language language = Language::c;
  bool is_ifunc = false;  // `address` is that of its resolver
  bool is_local = false;
};

struct SymbolList {
  std::vector<Symbol> symbols;  // sorted by address
  bool is_cut = false;          // their names are too much to keep, so some are left out
};

// `debug` is the separate debug file, and may be null.
SymbolList read_symbols(const elf::ElfFile& file, const elf::ElfFile* debug);

// By name, by name without type arguments, or by the raw symbol, which chooses one overload.
std::vector<const Symbol*> symbols_called(const std::string& pattern,
                                          std::span<const Symbol> symbols);

// Those that a glob matches. In it, `(*` is the start of a Go receiver and no wildcard.
std::vector<const Symbol*> symbols_matching(std::string glob, std::span<const Symbol> symbols);

// A few names that `pattern` could have been meant for.
std::vector<std::string> near_names(const std::string& pattern, std::span<const Symbol> symbols);

}  // namespace proctap::functions
