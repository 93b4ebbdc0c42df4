#include "elf/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

namespace proctap::elf {
namespace {

// These three take from the front of `bytes`. Past its end there are only zeros.
std::string_view take_bytes(std::string_view& bytes, std::uint64_t count) {
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(taken.size());
  return taken;
}

std::uint64_t take_number(std::string_view& bytes, std::size_t size) {
  std::uint64_t number = 0;
  take_bytes(bytes, size).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

std::uint64_t take_leb128(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = take_number(bytes, 1);
    number |= (byte & 0x7FU) << shift;
    if (byte < 0x80) break;
  }
  return number;
}

bool is_usual_path_form(std::uint64_t form) {
  return form == DW_FORM_string || form == DW_FORM_line_strp;
}

// DWARF 5 would allow paths in .debug_str too, where a C++ name can be longer than any path.
// Compilers put them in the header or in .debug_line_str, and give a directory nothing but a path.
bool has_usual_paths(std::string_view header, std::size_t offset_size) {
  take_bytes(header, 5);
  take_bytes(header, take_number(header, 1) - 1);  // the lengths of the opcodes
  if (take_number(header, 1) != 1 || take_leb128(header) != DW_LNCT_path) return false;
  const std::uint64_t form = take_leb128(header);
  if (!is_usual_path_form(form)) return false;
  for (auto directories = take_leb128(header); directories > 0 && !header.empty(); --directories) {
    const std::size_t text = std::min(header.find('\0'), header.size());
    take_bytes(header, form == DW_FORM_string ? text + 1 : offset_size);
  }
  for (auto columns = take_number(header, 1); columns > 0; --columns) {
    const bool is_path = take_leb128(header) == DW_LNCT_path;
    if (!is_usual_path_form(take_leb128(header)) && is_path) return false;
  }
  return true;
}

}  // namespace

std::uint64_t longest_text_in(std::string_view bytes) {
  std::size_t longest = 0;
  while (!bytes.empty()) {
    const std::size_t length = ::strnlen(bytes.data(), bytes.size());
    longest = std::max(longest, length);
    take_bytes(bytes, length + 1);
  }
  return longest;
}

LineTableCost line_table_cost(std::string_view bytes, std::uint64_t longest_elsewhere) {
  std::uint64_t size = take_number(bytes, 4);
  const std::size_t offset_size = size == UINT32_MAX ? 8 : 4;
  if (offset_size == 8) size = take_number(bytes, 8);
  bytes = bytes.substr(0, size);
  const bool is_version_5 = take_number(bytes, 2) >= 5;
  if (is_version_5) take_bytes(bytes, 2);
  const std::string_view header = take_bytes(bytes, take_number(bytes, offset_size));
  if (is_version_5 && !has_usual_paths(header, offset_size)) return {size, UINT64_MAX};

  // A file takes a byte of the header at least, or an opcode of the program.
  const std::uint64_t files = header.size() + std::ranges::count(bytes, DW_LNE_define_file);
  return {size, files * (std::max(longest_text_in(header), longest_elsewhere) + longest_elsewhere)};
}

}  // namespace proctap::elf
