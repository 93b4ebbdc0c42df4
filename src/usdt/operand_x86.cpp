// Operands in AT&T syntax: %reg, $constant and displacement(base,index,scale).
#include <algorithm>
#include <array>
#include <bit>

#include "base/errors.h"
#include "base/text.h"
#include "usdt/operand_syntax.h"

namespace proctap::usdt {
namespace {

struct RegisterNames {
  Register position;
  std::array<std::string_view, 5> names;  // of 64, 32, 16 and 8 bits, then of bits 8 to 15
};

constexpr std::array<RegisterNames, 16> kRegisters{{
    {10, {"rax", "eax", "ax", "al", "ah"}},
    {5, {"rbx", "ebx", "bx", "bl", "bh"}},
    {11, {"rcx", "ecx", "cx", "cl", "ch"}},
    {12, {"rdx", "edx", "dx", "dl", "dh"}},
    {13, {"rsi", "esi", "si", "sil"}},
    {14, {"rdi", "edi", "di", "dil"}},
    {4, {"rbp", "ebp", "bp", "bpl"}},
    {19, {"rsp", "esp", "sp", "spl"}},
    {9, {"r8", "r8d", "r8w", "r8b"}},
    {8, {"r9", "r9d", "r9w", "r9b"}},
    {7, {"r10", "r10d", "r10w", "r10b"}},
    {6, {"r11", "r11d", "r11w", "r11b"}},
    {3, {"r12", "r12d", "r12w", "r12b"}},
    {2, {"r13", "r13d", "r13w", "r13b"}},
    {1, {"r14", "r14d", "r14w", "r14b"}},
    {0, {"r15", "r15d", "r15w", "r15b"}},
}};

struct NamedRegister {
  Register position;
  bool is_whole;
  bool is_high_byte;
};

std::optional<NamedRegister> find_x86_register(std::string_view name) {
  if (name.empty()) return {};
  for (const auto& [position, names] : kRegisters) {
    for (const std::string_view known : names) {
      if (known == name)
        return NamedRegister{position, name == names.front(), name == names.back()};
    }
  }
  return {};
}

Result<> parse_register(std::string_view name, Operand& operand) {
  const auto found = find_x86_register(name);
  if (!found) {
    const bool is_vector = name.find("mm") != std::string_view::npos || name.starts_with("st");
    return is_vector ? vector_register() : unknown_syntax();
  }
  operand.kind = Operand::Kind::value;
  operand.base = found->position;
  operand.right_shift = found->is_high_byte ? 8 : 0;
  return {};
}

Result<> parse_address_register(std::string_view text, std::optional<Register>& position) {
  text = trim(text);
  if (text.empty()) return {};
  const auto found = text.starts_with('%') ? find_x86_register(text.substr(1)) : std::nullopt;
  if (!found || !found->is_whole) return unknown_syntax();
  position = found->position;
  return {};
}

// What stands between the parentheses.
Result<> parse_x86_address(std::string_view text, ParsedOperand& parsed) {
  Operand& operand = parsed.operand;
  if (trim(text) == "%rip") {
    // A plain distance from the next instruction means nothing in a note.
    if (parsed.symbol.empty()) return unknown_syntax();
    operand.base = program_counter(Arch::x86_64);
    return {};
  }
  const auto parts = split(text, ',');
  if (parts.size() > 3) return unknown_syntax();
  PROCTAP_TRY(parse_address_register(parts[0], operand.base));
  if (parts.size() > 1) PROCTAP_TRY(parse_address_register(parts[1], operand.index));
  if (parts.size() > 1 ? !operand.index : !operand.base) return unknown_syntax();
  if (parts.size() == 3) {
    const std::uint64_t scale = parse_number(trim(parts[2])).value_or(0);
    if (scale > 8 || !std::has_single_bit(scale)) return unknown_syntax();
    operand.scale_shift = static_cast<std::uint8_t>(std::countr_zero(scale));
  }
  return {};
}

Result<> parse_memory(std::string_view text, ParsedOperand& parsed) {
  parsed.operand.kind = Operand::Kind::memory;
  const std::size_t open = text.find('(');
  if (open != 0) PROCTAP_TRY(parse_sum(text.substr(0, open), parsed));
  if (open == std::string_view::npos) {
    if (!parsed.symbol.empty()) return {};
    return Error{"a bare number is an address in AT&T syntax but a constant in Intel syntax"};
  }
  if (!text.ends_with(')')) return unknown_syntax();
  return parse_x86_address(text.substr(open + 1, text.size() - open - 2), parsed);
}

}  // namespace

Result<> parse_x86_location(std::string_view text, ParsedOperand& parsed) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (has("%fs:") || has("%gs:") || has("@tpoff") || has("@dtpoff")) {
    return Error{"it is a thread-local variable"};
  }
  if (has("[") || find_x86_register(text)) return Error{"it is in Intel syntax"};
  if (text.starts_with('%')) return parse_register(text.substr(1), parsed.operand);
  if (!text.starts_with('$')) return parse_memory(text, parsed);
  parsed.operand.kind = Operand::Kind::value;
  return parse_sum(text.substr(1), parsed);
}

std::optional<Register> next_x86_register(Register low) {
  // As gcc numbers them. No pair spans the stack pointer.
  constexpr std::array kOrder{"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
                              "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
  const auto position = [](std::string_view name) { return find_x86_register(name)->position; };
  const auto* found = std::ranges::find(kOrder, low, position);
  if (low == position("rbp") || low == position("rsp") || kOrder.end() - found < 2) return {};
  return position(found[1]);
}

}  // namespace proctap::usdt
