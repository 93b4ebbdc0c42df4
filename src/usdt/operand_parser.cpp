#include "usdt/operand_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/text.h"
#include "usdt/operand_syntax.h"

namespace proctap::usdt {
namespace {

// The length of the "-4@" or "8f@" that `text` starts with; 0 if there is none.
std::size_t prefix_length(std::string_view text) {
  std::size_t end = text.starts_with('-') ? 1 : 0;
  const std::size_t digits = end;
  while (end < text.size() && is_digit(text[end])) ++end;
  if (end == digits) return 0;
  if (text.substr(end).starts_with('f')) ++end;
  return text.substr(end).starts_with('@') ? end + 1 : 0;
}

Result<> parse_prefix(std::string_view prefix, Operand& operand) {
  // The oldest notes state no size: an argument is then a long.
  operand.is_signed = prefix.empty() || prefix.starts_with('-');
  if (prefix.empty()) return {};
  if (operand.is_signed) prefix.remove_prefix(1);
  operand.is_float = prefix.ends_with("f@");
  prefix.remove_suffix(operand.is_float ? 2 : 1);
  const std::uint64_t size = parse_number(prefix).value_or(0);
  if (operand.is_float ? size != 4 && size != 8 && size != 16 : size == 0 || size > UINT8_MAX) {
    return Error{
        fmt::format("it is a {} of {} bytes", operand.is_float ? "float" : "value", prefix)};
  }
  operand.size = static_cast<std::uint8_t>(size);
  if (operand.is_float) operand.is_signed = false;
  return {};
}

// Some compilers write a floating-point constant as "1.5e+0" and not as its bits.
bool parse_real_constant(std::string_view text, Operand& operand) {
  if (text.starts_with('$') || text.starts_with('#')) text.remove_prefix(1);
  if (!operand.is_float || operand.is_wide() || text.find('.') == std::string_view::npos)
    return false;
  const auto read = [&](auto& value) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc{} && end == text.end();
  };
  if (float value = 0; operand.size == sizeof value) {
    if (!read(value)) return false;
    operand.displacement = std::bit_cast<std::uint32_t>(value);
  } else {
    double wide = 0;
    if (!read(wide)) return false;
    operand.displacement = std::bit_cast<std::int64_t>(wide);
  }
  operand.kind = Operand::Kind::value;
  return true;
}

// A note names only the first of the two registers that hold 16 bytes. A constant has 64 bits, and
// its sign fills the rest.
Result<> complete_wide_value(std::string_view location, Arch arch, ParsedOperand& parsed) {
  Operand& operand = parsed.operand;
  if (operand.size == 16 && operand.base) {
    operand.index = arch == Arch::x86_64 ? next_x86_register(*operand.base)
                                         : next_arm64_register(*operand.base);
    if (operand.index) return {};
  } else if (operand.size == 16 && !operand.is_float && parsed.symbol.empty() &&
             (operand.displacement < 0) == (location.find('-') != std::string_view::npos)) {
    return {};
  }
  return Error{fmt::format("its place cannot hold {} bytes", operand.size)};
}

Result<> parse_into(std::string_view text, Arch arch, ParsedOperand& parsed) {
  const std::size_t prefix = prefix_length(text);
  PROCTAP_TRY(parse_prefix(text.substr(0, prefix), parsed.operand));
  const std::string_view location = trim(text.substr(prefix));
  if (location.empty()) return unknown_syntax();
  if (parse_real_constant(location, parsed.operand)) return {};
  PROCTAP_TRY(arch == Arch::x86_64 ? parse_x86_location(location, parsed)
                                   : parse_arm64_location(location, parsed));
  if (!parsed.operand.is_wide() || parsed.operand.kind == Operand::Kind::memory) return {};
  return complete_wide_value(location, arch, parsed);
}

bool is_symbol(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::all_of(text.begin(), text.end(), [](char c) {
    return is_word_letter(c) || c == '.' || c == '$' || static_cast<unsigned char>(c) >= 0x80;
  });
}

// Addresses wrap, so the sum is made without a sign.
void add_to(Operand& operand, std::uint64_t amount) {
  operand.displacement =
      static_cast<std::int64_t>(static_cast<std::uint64_t>(operand.displacement) + amount);
}

}  // namespace

Error unknown_syntax() { return {"its syntax is not known"}; }

Error vector_register() { return {"it is in a floating-point or vector register"}; }

std::optional<std::uint64_t> parse_number(std::string_view text) {
  int base = text.starts_with('0') ? 8 : 10;
  if (text.starts_with("0x") || text.starts_with("0X")) {
    base = 16;
    text.remove_prefix(2);
  }
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || end != text.end()) return {};
  return value;
}

Result<> parse_sum(std::string_view text, ParsedOperand& parsed) {
  do {
    bool negative = false;
    for (text = trim(text); text.starts_with('+') || text.starts_with('-'); text.remove_prefix(1)) {
      negative = negative != text.starts_with('-');
    }
    const std::size_t end = std::min(text.find_first_of("+-"), text.size());
    const std::string_view term = trim(text.substr(0, end));
    text.remove_prefix(end);
    if (const auto number = parse_number(term)) {
      add_to(parsed.operand, negative ? 0 - *number : *number);
    } else if (is_symbol(term) && !negative && parsed.symbol.empty()) {
      parsed.symbol = term;
    } else {
      return unknown_syntax();
    }
  } while (!text.empty());
  return {};
}

std::vector<std::string_view> split_operands(std::string_view text, std::size_t most) {
  std::vector<std::string_view> operands;
  text = trim(text);
  // An operand can hold spaces. Where sizes are stated, the next one is the surest boundary.
  const bool sized = prefix_length(text) != 0;
  while (!text.empty() && operands.size() < most) {
    std::size_t end = 0;
    for (int depth = 0; end < text.size(); ++end) {
      const char letter = text[end];
      if (letter == '[' || letter == '(') ++depth;
      if (letter == ']' || letter == ')') --depth;
      if (letter == ' ' && (sized ? prefix_length(text.substr(end + 1)) != 0 : depth <= 0)) break;
    }
    operands.push_back(trim(text.substr(0, end)));
    text = trim(text.substr(end));
  }
  return operands;
}

ParsedOperand parse_operand(std::string_view text, Arch arch) {
  ParsedOperand parsed;
  parsed.operand.text = text;
  if (const auto read = parse_into(text, arch, parsed); !read) {
    return {unsupported(parsed.operand, read.error().cause)};
  }
  return parsed;
}

Operand bind_symbol(const ParsedOperand& parsed, const SymbolPlace& place, Arch arch) {
  Operand operand = parsed.operand;
  add_to(operand, place.symbol);
  if (parsed.in_page) {
    operand.displacement &= 0xFFF;
    return operand;
  }
  if (const Register counter = program_counter(arch); operand.base != counter) {
    if (!place.file_moves) return operand;
    if (operand.base && operand.index) {
      return unsupported(operand, "it adds two registers to a symbol in position-independent code");
    }
    if (operand.base) operand.index = operand.base;
    operand.base = counter;
  }
  add_to(operand, 0 - place.site);
  return operand;
}

Operand unsupported(const Operand& operand, std::string problem) {
  return {.size = operand.size,
          .is_signed = operand.is_signed,
          .is_float = operand.is_float,
          .text = operand.text,
          .problem = std::move(problem)};
}

}  // namespace proctap::usdt
