// Function names for code addresses in one ELF file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "elf/origin.h"
#include "proctap/error.h"

namespace proctap::elf {

class Symbolizer {
 public:
  struct Symbol {
    std::string function;      // demangled
    std::uint64_t offset = 0;  // from the function's start
  };

  // Reads .symtab, a separate debug file or .dynsym now, and keeps no descriptor. `debug_fd` is
  // that debug file, if the caller has it already.
  static Result<Symbolizer> read(int fd, const FileOrigin& origin, int debug_fd = -1);

  // The function whose code is at this offset in the file.
  [[nodiscard]] std::optional<Symbol> find(std::uint64_t file_offset) const;
  // About how much memory it takes.
  [[nodiscard]] std::size_t size() const;

 private:
  struct Data;
  explicit Symbolizer(std::shared_ptr<Data> data) : data_(std::move(data)) {}
  std::shared_ptr<Data> data_;
};

}  // namespace proctap::elf
