// The code of an ELF file. Extents come from its symbols and, where it is stripped, from .eh_frame.
#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <span>

#include "elf/elf_file.h"
#include "functions/code.h"
#include "functions/symbol_list.h"

namespace proctap::functions {

class FileCode final : public Code {
 public:
  // `fd` is that of `file`. Both must outlive this.
  FileCode(int fd, const elf::ElfFile& file, Arch arch, std::span<const Symbol> symbols);

  [[nodiscard]] Arch arch() const override { return arch_; }
  [[nodiscard]] std::vector<Instruction> decode(const Extent& extent) const override;
  [[nodiscard]] std::optional<Extent> extent_at(std::uint64_t address) const override;
  [[nodiscard]] bool is_stub(std::uint64_t address) const override;
  [[nodiscard]] std::uint64_t behind_stub(std::uint64_t address) const override;
  [[nodiscard]] bool has_frame_at(std::uint64_t address) const override;

  // Whether `decode` has reached its limit for the file, and now gives nothing.
  [[nodiscard]] bool is_over_limit() const;

  // The 8 bytes that the file has for the address, or 0.
  [[nodiscard]] std::uint64_t pointer_at(std::uint64_t address) const;

  // The same once the loader has relocated them. None if they then point into another file.
  [[nodiscard]] std::optional<std::uint64_t> loaded_pointer_at(std::uint64_t address) const;

  // The names of the other files' symbols, by their slots in the global offset table.
  [[nodiscard]] std::map<std::uint64_t, std::string> imports() const;

  // The slot that a stub jumps through, or 0.
  [[nodiscard]] std::uint64_t slot_of_stub(std::uint64_t address) const;

  // None unless the address is in code that is loaded from the file.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t address) const;

  // The functions among which an IFUNC's resolver chooses.
  [[nodiscard]] std::vector<Extent> implementations(std::uint64_t resolver) const;

 private:
  void read_frame_extents();
  [[nodiscard]] std::vector<Instruction> read_instructions(const Extent& extent) const;
  [[nodiscard]] const std::vector<Elf64_Rela>& relocations() const;
  [[nodiscard]] const elf::ElfFile::Section* code_section(std::uint64_t address) const;
  [[nodiscard]] std::uint64_t relocated_value(std::uint64_t slot) const;

  const elf::ElfFile& file_;
  Arch arch_;
  std::map<std::uint64_t, Extent> extents_;  // by their starts
  Owned<Elf, elf_end> elf_;
  Owned<Dwarf_CFI, dwarf_cfi_end> frames_;
  mutable std::size_t decoded_ = 0;                             // instructions
  mutable std::optional<std::vector<Elf64_Rela>> relocations_;  // by their slots
  mutable std::map<std::uint64_t, std::uint64_t> stub_slots_, behind_slots_;
};

}  // namespace proctap::functions
