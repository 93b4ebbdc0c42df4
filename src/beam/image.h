// A VM's or a driver's file, read by the addresses that it has once it is loaded.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "elf/elf_file.h"
#include "functions/file_code.h"
#include "functions/symbol_list.h"
#include "proctap/error.h"
#include "sites/site.h"

namespace proctap::beam {

class Image {
 public:
  struct Segment {
    std::uint64_t address = 0;
    std::string content;
  };

  // All three must outlive this.
  Image(const elf::ElfFile& file, const functions::FileCode& code,
        std::span<const functions::Symbol> symbols)
      : file_(file), code_(code), symbols_(symbols) {}

  [[nodiscard]] const elf::ElfFile& file() const { return file_; }
  [[nodiscard]] const functions::FileCode& code() const { return code_; }
  [[nodiscard]] std::span<const functions::Symbol> symbols() const { return symbols_; }

  [[nodiscard]] std::optional<functions::Extent> function(std::string_view name) const;
  // The function that begins exactly there.
  [[nodiscard]] Result<functions::Extent> function_at(std::uint64_t address) const;
  // Those of the function that has the name, or holds the address. Empty if there is none.
  [[nodiscard]] std::vector<functions::Instruction> instructions_of(std::string_view name) const;
  [[nodiscard]] std::vector<functions::Instruction> instructions_at(std::uint64_t address) const;
  // The variables that code uses: by their own addresses, or from that of their struct.
  [[nodiscard]] std::set<std::uint64_t> variables_in(
      std::span<const functions::Instruction> instructions) const;

  // It has no name and no operands yet.
  [[nodiscard]] Site site_at(std::uint64_t address, const BeamSite& beam) const;

  // With relocations applied. None if it points into another file.
  [[nodiscard]] std::optional<std::uint64_t> pointer_at(std::uint64_t address) const {
    return code_.loaded_pointer_at(address);
  }
  // Its first 256 bytes; empty if the file has none there.
  [[nodiscard]] std::string text_at(std::uint64_t address) const;

  // The members below this one read segments whole, so call them only once it has succeeded.
  [[nodiscard]] Result<> check_size() const;
  [[nodiscard]] Segment read(const GElf_Phdr& segment) const;
  // The writable segments, which are read once.
  [[nodiscard]] const std::vector<Segment>& data() const;
  // The addresses of `bytes` in the writable data, or in all that is not.
  [[nodiscard]] std::vector<std::uint64_t> data_holding(std::string_view bytes) const;
  [[nodiscard]] std::vector<std::uint64_t> constants_holding(std::string_view bytes) const;

 private:
  const elf::ElfFile& file_;
  const functions::FileCode& code_;
  std::span<const functions::Symbol> symbols_;
  mutable std::optional<std::vector<Segment>> data_;
};

}  // namespace proctap::beam
