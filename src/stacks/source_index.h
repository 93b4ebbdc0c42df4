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
  // About how much memory it takes, with the file. It grows with each unit that is asked about.
  [[nodiscard]] std::size_t size() const;
  // Whether it has left something out for its size.
  [[nodiscard]] bool is_cut() const { return is_cut_ || ranges_allowed_ == 0; }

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

  struct Unit {
    Ranges functions;
    Dwarf_Off last_read = 0;  // the offset of an entry
    bool has_lines = false;
  };

  static constexpr std::size_t kMostRanges = std::size_t{1} << 20U;

  void add_functions(Dwarf_Die parent, Unit& unit, int depth);
  bool read_lines(Dwarf_Die unit);

  std::unique_ptr<elf::DwarfFile> file_;
  // Entries can share their ranges, so the size of the file is no bound for them.
  std::size_t ranges_allowed_ = kMostRanges;
  Ranges units_;
  std::map<Dwarf_Off, Unit> read_units_;  // each is read when it is first needed
  std::size_t decoded_size_ = 0;          // of what libdw keeps of units and their lines
  bool is_cut_ = false;
};

}  // namespace proctap::stacks
