// Function names for code addresses in one ELF file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "elf/origin.h"
#include "proctap/error.h"

namespace proctap::elf {

class Symbolizer {
 public:
  struct Symbol {
    std::string_view function;  // demangled; valid for as long as the symbolizer
    std::uint64_t offset = 0;   // from the function's start
  };

  // Reads .symtab, a separate debug file or .dynsym now, and keeps no descriptor. `debug_fd` is
  // that debug file, if the caller has it already.
  static Result<Symbolizer> read(int fd, const FileOrigin& origin, int debug_fd = -1);

  // The function whose code is at this offset in the file.
  std::optional<Symbol> find(std::uint64_t file_offset);
  // About how much memory it takes.
  [[nodiscard]] std::size_t size() const;

 private:
  struct Data;
  explicit Symbolizer(std::shared_ptr<Data> data) : data_(std::move(data)) {}
  std::shared_ptr<Data> data_;
};

// A name that is not mangled, or that would grow too long, stays as it is.
std::string demangle(std::string_view symbol);

}  // namespace proctap::elf
