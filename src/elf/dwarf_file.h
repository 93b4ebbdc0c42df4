// The DWARF of an ELF file that may be damaged or hostile, opened for libdw. As with ElfFile,
// nothing is mapped and no size is followed without a bound.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <vector>

#include "elf/elf_file.h"
#include "elf/line_table.h"
#include "elf/origin.h"

namespace proctap::elf {

class DwarfFile {
 public:
  // Null if the file has no DWARF that can be read. It fails if that would take more than `limit`
  // bytes, uncompressed, or needs a file from dwz that is neither installed nor to be had from
  // debuginfod. `fd` must stay open during the call only.
  static Result<std::unique_ptr<DwarfFile>> open(int fd, const FileOrigin& origin,
                                                 std::uint64_t limit);

  // Do not ask it for split units: libdw would open and map whatever path the file names.
  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }
  // The bytes that it has read.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  // Of the line table at this offset in .debug_line, for a unit that was compiled in `directory`.
  [[nodiscard]] LineTableCost line_table_cost(std::uint64_t offset,
                                              std::string_view directory) const;

 private:
  static Result<std::unique_ptr<DwarfFile>> open_alone(int fd, std::uint64_t limit,
                                                       std::uint64_t used);

  [[nodiscard]] std::string_view bytes_of(std::size_t section) const;

  std::unique_ptr<DwarfFile> shared_;  // what dwz has moved to a file for a whole package
  Owned<Elf, elf_end> elf_;
  Owned<Dwarf, dwarf_end> dwarf_;
  std::uint64_t size_ = 0;
  std::vector<std::size_t> line_sections_;  // their indices; a sound file has one
  std::uint64_t longest_line_text_ = 0;     // in .debug_line_str
};

}  // namespace proctap::elf
