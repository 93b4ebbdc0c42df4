// Reading the assembler text with which a note describes its arguments.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sites/operand.h"

namespace proctap::usdt {

// An operand whose displacement may still lack the address of a symbol.
struct ParsedOperand {
  Operand operand{};
  std::string symbol{};  // empty: the operand is complete
  bool in_page = false;  // arm64's :lo12:, which keeps the low 12 bits of symbol + displacement
};

// The text of each operand, of at most `most`.
std::vector<std::string_view> split_operands(std::string_view text, std::size_t most);

// Never fails: what cannot be evaluated is of kind `unsupported`, with the reason.
ParsedOperand parse_operand(std::string_view text, Arch arch);

// Link-time addresses.
struct SymbolPlace {
  std::uint64_t symbol = 0;
  std::uint64_t site = 0;
  bool file_moves = true;  // false for an executable that is not position-independent
};

// Completes an operand that has a symbol.
Operand bind_symbol(const ParsedOperand& parsed, const SymbolPlace& place, Arch arch);

// `operand` with nothing left to evaluate.
Operand unsupported(const Operand& operand, std::string problem);

}  // namespace proctap::usdt
