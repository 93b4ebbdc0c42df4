// What it would cost libdw to decode a table of .debug_line, found without decoding it.
#pragma once

#include <cstdint>
#include <string_view>

namespace proctap::elf {

struct LineTableCost {
  std::uint64_t size = 0;  // of the table. libdw decodes it whole, and each byte can be a row
  // libdw joins each file's name to a copy of its directory, so a small table can ask for far more
  // than its size. This is a bound on those paths' bytes, or UINT64_MAX if none is known.
  std::uint64_t paths = 0;
};

// The table is at the start of `bytes`. `longest_elsewhere` is the length of the longest text that
// it can refer to: in .debug_line_str, or the directory of its compilation unit.
LineTableCost line_table_cost(std::string_view bytes, std::uint64_t longest_elsewhere);

// The length of the longest run of bytes other than NUL.
std::uint64_t longest_text_in(std::string_view bytes);

}  // namespace proctap::elf
