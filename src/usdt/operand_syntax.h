// What the operand parsers of the architectures share.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proctap/error.h"
#include "usdt/operand_parser.h"

namespace proctap::usdt {

// Each fills in where the argument is, from the text after "SIZE@".
Result<> parse_x86_location(std::string_view text, ParsedOperand& parsed);
Result<> parse_arm64_location(std::string_view text, ParsedOperand& parsed);

// Decimal, or hexadecimal after 0x, or octal after 0.
std::optional<std::uint64_t> parse_number(std::string_view text);

// Numbers and at most one symbol, joined by + and -, as the displacement and the symbol.
Result<> parse_sum(std::string_view text, ParsedOperand& parsed);

Error unknown_syntax();
Error vector_register();

// The register with the upper half of 16 bytes whose lower half is in `low`.
std::optional<Register> next_x86_register(Register low);
std::optional<Register> next_arm64_register(Register low);

}  // namespace proctap::usdt
