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

  // By name, by name without type arguments, or by the raw symbol, which chooses one overload.
  [[nodiscard]] bool matches(const std::string& pattern) const;
};

// Sorted by address. `debug` is the separate debug file, and may be null.
std::vector<Symbol> read_symbols(const elf::ElfFile& file, const elf::ElfFile* debug);

// A few names that `pattern` could have been meant for.
std::vector<std::string> near_names(const std::string& pattern, std::span<const Symbol> symbols);

}  // namespace proctap::functions
