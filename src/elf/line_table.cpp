#include "elf/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

#include "base/byte_reader.h"

namespace proctap::elf {
namespace {

std::uint64_t take_leb128(ByteReader& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = bytes.take<std::uint8_t>();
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
bool has_usual_paths(ByteReader header, std::size_t offset_size) {
  header.take_bytes(5);
  header.take_bytes(header.take<std::uint8_t>() - std::size_t{1});  // the lengths of the opcodes
  if (header.take<std::uint8_t>() != 1 || take_leb128(header) != DW_LNCT_path) return false;
  const std::uint64_t form = take_leb128(header);
  if (!is_usual_path_form(form)) return false;
  for (auto directories = take_leb128(header); directories > 0 && !header.rest().empty();
       --directories) {
    const std::size_t text = std::min(header.rest().find('\0'), header.rest().size());
    header.take_bytes(form == DW_FORM_string ? text + 1 : offset_size);
  }
  for (auto columns = header.take<std::uint8_t>(); columns > 0; --columns) {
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
    bytes.remove_prefix(std::min(length + 1, bytes.size()));
  }
  return longest;
}

LineTableCost line_table_cost(std::string_view bytes, std::uint64_t longest_elsewhere) {
  ByteReader section(bytes);
  std::uint64_t size = section.take<std::uint32_t>();
  const std::size_t offset_size = size == UINT32_MAX ? 8 : 4;
  if (offset_size == 8) size = section.take<std::uint64_t>();
  ByteReader table(section.take_bytes(size));
  const bool is_version_5 = table.take<std::uint16_t>() >= 5;
  if (is_version_5) table.take_bytes(2);
  const std::string_view header = table.take_bytes(offset_size == 8 ? table.take<std::uint64_t>()
                                                                    : table.take<std::uint32_t>());
  if (is_version_5 && !has_usual_paths(ByteReader(header), offset_size)) return {size, UINT64_MAX};

  // A file takes a byte of the header at least, or an opcode of the program.
  const std::uint64_t files = header.size() + std::ranges::count(table.rest(), DW_LNE_define_file);
  return {size, files * (std::max(longest_text_in(header), longest_elsewhere) + longest_elsewhere)};
}

}  // namespace proctap::elf
