// What must hold for any input to the parsers. The fuzzers and the unit tests share these.
#pragma once

#include <string_view>

#define RULE(condition) \
  if (!(condition)) return #condition

namespace proctap::invariants {

// Each returns the first rule that `input` breaks, or an empty string.
std::string_view of_elf_file(std::string_view input);
std::string_view of_operands(std::string_view input);
std::string_view of_pattern(std::string_view input);
std::string_view of_function_pattern(std::string_view input);  // or a bare expression
std::string_view of_catalog(std::string_view input);
std::string_view of_recorded_line(std::string_view input);

}  // namespace proctap::invariants
