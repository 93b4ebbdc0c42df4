// Source lines and inlined functions, from a file's DWARF.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "elf/dwarf_file.h"
#include "stacks/place.h"

namespace proctap::stacks {

class SourceIndex {
 public:
  explicit SourceIndex(std::unique_ptr<elf::DwarfFile> file);

  // As Place::calls, for a link-time address. Empty if DWARF does not cover it.
  std::vector<Call> calls_at(std::uint64_t address);

  [[nodiscard]] const elf::DwarfFile& file() const { return *file_; }

 private:
  // Finds the entry that has an address among its ranges.
  class Ranges {
   public:
    void add(Dwarf_Die entry, std::size_t& allowance);
    [[nodiscard]] std::optional<Dwarf_Die> find(std::uint64_t address) const;

   private:
    struct Range {
      std::uint64_t end;
      Dwarf_Die entry;
    };
    std::map<std::uint64_t, Range> by_start_;
  };

  void add_functions(Dwarf_Die parent, Ranges& functions, int depth);

  std::unique_ptr<elf::DwarfFile> file_;
  // Entries can share their ranges, so the size of the file is no bound for them.
  std::size_t ranges_allowed_ = std::size_t{1} << 20U;
  Ranges units_;
  std::map<Dwarf_Off, Ranges> functions_;  // by unit; each is read when it is first needed
};

}  // namespace proctap::stacks
