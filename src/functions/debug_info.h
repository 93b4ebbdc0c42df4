// What DWARF says of a file's functions.
#pragma once

#include <map>
#include <set>
#include <string_view>

#include "elf/dwarf_file.h"
#include "functions/dwarf_type.h"

namespace proctap::functions {

struct DeclaredParameter {
  std::string_view name;  // may be empty
  Type type{};
  Place place{};              // at the function's first instruction, if DWARF tells that
  bool has_location = false;  // anywhere in the function; if not, it was optimised away
};

struct Declaration {
  std::vector<DeclaredParameter> parameters{};
  Type result{};  // of several, the first
  // LLVM changes how a local function is called, and keeps its name. gcc and Go never do.
  bool is_from_llvm = false;
  bool has_own_convention = false;  // the compiler says that it has done so
  bool is_optimised = false;        // known only of code from LLVM
  bool is_also_inlined = false;
};

class DebugInfo {
 public:
  // `file` must outlive it.
  DebugInfo(const elf::DwarfFile& file, Arch arch);

  // Of the function that starts at `address`. Valid for as long as this object.
  // gcc gives no address to a function whose code is the same as another's, so that is found by
  // its `symbol`.
  std::optional<Declaration> declaration_at(std::uint64_t address, std::string_view symbol);

 private:
  struct Unit {
    Dwarf_Die die{};
    bool is_indexed = false;
    std::map<std::string_view, Dwarf_Die> unplaced{};  // definitions without an address
  };

  void index(Unit& unit);
  [[nodiscard]] Place place_of(Dwarf_Die parameter, Dwarf_Die function, std::uint64_t entry) const;

  Arch arch_;
  std::vector<Unit> units_;
  std::map<std::uint64_t, std::size_t> unit_at_;    // by the start of each of its ranges
  std::map<std::uint64_t, Dwarf_Die> function_at_;  // likewise
  std::set<std::string_view> inlined_;
};

}  // namespace proctap::functions
