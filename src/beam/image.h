// A VM's or a driver's file, read by the addresses that it has once it is loaded.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "elf/elf_file.h"
#include "functions/file_code.h"
#include "functions/symbol_list.h"

namespace proctap::beam {

// Its segments are read whole, so whoever makes one first checks that they are not too large.
struct Image {
  const elf::ElfFile& file;
  const functions::FileCode& code;
  std::span<const functions::Symbol> symbols;

  [[nodiscard]] std::optional<functions::Extent> function(std::string_view name) const;

  // With relocations applied. None if it points into another file.
  [[nodiscard]] std::optional<std::uint64_t> pointer_at(std::uint64_t address) const {
    return code.loaded_pointer_at(address);
  }
  // Its first 256 bytes; empty if the file has none there.
  [[nodiscard]] std::string text_at(std::uint64_t address) const;

  [[nodiscard]] std::string content_of(const GElf_Phdr& segment) const;
  // The addresses of `bytes` in the writable data, or in all that is not.
  [[nodiscard]] std::vector<std::uint64_t> data_holding(std::string_view bytes) const;
  [[nodiscard]] std::vector<std::uint64_t> constants_holding(std::string_view bytes) const;
};

}  // namespace proctap::beam
