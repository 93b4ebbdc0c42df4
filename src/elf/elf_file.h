// An ELF file that may be damaged or hostile. It is never mapped, so cutting it short cannot raise
// SIGBUS, and no read or allocation follows a size in it without a bound.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/handle.h"
#include "proctap/error.h"

namespace proctap::elf {

class ElfFile {
 public:
  struct Section {
    GElf_Shdr header;
    std::size_t index;
  };

  // Views are valid for as long as the file.
  struct Note {
    std::string_view owner;
    std::uint32_t type;
    std::string_view content;
  };

  // `fd` must stay open for as long as the result is used.
  static Result<ElfFile> open(int fd);

  [[nodiscard]] const GElf_Ehdr& header() const { return header_; }
  [[nodiscard]] std::span<const Section> sections() const { return sections_; }
  [[nodiscard]] std::span<const GElf_Phdr> loads() const { return loads_; }
  [[nodiscard]] std::string_view name_of(const Section& section) const;
  [[nodiscard]] const Section* find(std::string_view name) const;
  // Whether libdw sees the same names of sections. If not, they tell nothing of what it would read.
  [[nodiscard]] bool has_plain_names() const;
  [[nodiscard]] bool has_dwarf() const;
  // Whether a program header points at .eh_frame_hdr.
  [[nodiscard]] bool has_unwind_segment() const { return has_unwind_segment_; }

  // The loaded segment with these PF_ flags that takes `size` bytes at `address` from the file.
  [[nodiscard]] const GElf_Phdr* load_holding(std::uint64_t address, std::uint64_t size,
                                              std::uint32_t flags) const;

  // Fills as much of `buffer` as the file has at `offset`, and returns that part.
  std::string_view read(std::uint64_t offset, std::span<char> buffer) const;

  // Each fails if the section has more than `limit` bytes.
  [[nodiscard]] Result<std::string> content(const Section& section, std::uint64_t limit) const;
  [[nodiscard]] Result<std::vector<Elf64_Sym>> symbols(const Section& section,
                                                       std::uint64_t limit) const;
  [[nodiscard]] Result<std::vector<Note>> notes(const Section& section, std::uint64_t limit) const;

  // Hexadecimal; empty if there is none.
  [[nodiscard]] std::string build_id() const;

 private:
  ElfFile() = default;
  Result<> read_headers();
  template <typename Array>
  [[nodiscard]] Result<Array> read_array(const Section& section, std::uint64_t limit) const;
  [[nodiscard]] Result<> check_extent(const Section& section, std::uint64_t limit) const;

  int fd_ = -1;
  std::uint64_t size_ = 0;
  Owned<Elf, elf_end> elf_;
  GElf_Ehdr header_{};
  std::vector<Section> sections_;
  std::vector<GElf_Phdr> loads_;
  std::string section_names_;
  bool has_unwind_segment_ = false;
};

// Whether the file starts as an ELF file does. A process can map others as code too.
bool is_elf(int fd);

// The text at `offset` of a string table, up to its NUL; empty if the offset is outside.
std::string_view string_at(std::string_view table, std::uint64_t offset);

}  // namespace proctap::elf
