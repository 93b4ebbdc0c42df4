// Operands in A64 syntax: a register, a constant, [base, offset] and [base, index, extension].
#include "base/errors.h"
#include "base/text.h"
#include "usdt/operand_syntax.h"

namespace proctap::usdt {
namespace {

constexpr Register kFramePointer = 29;
constexpr Register kLinkRegister = 30;
constexpr Register kStackPointer = 31;
constexpr std::uint64_t kLargestShift = 4;

// The number in a name such as "x12", if its letter is one of `letters`.
std::optional<std::uint64_t> numbered(std::string_view name, std::string_view letters) {
  if (name.size() < 2 || letters.find(name[0]) == std::string_view::npos) return {};
  if (name.size() > 2 && name[1] == '0') return {};
  return parse_number(name.substr(1));
}

std::optional<Register> find_arm64_register(std::string_view name) {
  if (name == "sp" || name == "wsp") return kStackPointer;
  if (name == "fp") return kFramePointer;
  if (name == "lr") return kLinkRegister;
  const auto number = numbered(name, "xw");
  if (!number || *number > kLinkRegister) return {};
  return static_cast<Register>(*number);
}

std::string_view without_hash(std::string_view text) {
  text = trim(text);
  return text.substr(text.starts_with('#') ? 1 : 0);
}

// Such as "lsl 3" or "sxtw #2".
Result<> parse_extension(std::string_view text, Operand& operand) {
  const std::string_view name = text.substr(0, text.find_first_of(" #"));
  if (name == "sxtw") {
    operand.index_width = IndexWidth::signed32;
  } else if (name == "uxtw") {
    operand.index_width = IndexWidth::unsigned32;
  } else if (name != "lsl" && name != "sxtx" && name != "uxtx") {
    return unknown_syntax();
  }
  if (name == text) return {};
  const auto shift = parse_number(without_hash(text.substr(name.size())));
  if (!shift || *shift > kLargestShift) return unknown_syntax();
  operand.scale_shift = static_cast<std::uint8_t>(*shift);
  return {};
}

Result<> parse_offset(std::string_view text, ParsedOperand& parsed) {
  constexpr std::string_view kLowBits = ":lo12:";
  parsed.in_page = text.starts_with(kLowBits);
  if (parsed.in_page) text.remove_prefix(kLowBits.size());
  if (text.starts_with(":tprel") || text.starts_with(":dtprel")) {
    return Error{"it is a thread-local variable"};
  }
  PROCTAP_TRY(parse_sum(text, parsed));
  if (parsed.in_page == parsed.symbol.empty()) return unknown_syntax();
  return {};
}

// What stands between the brackets.
Result<> parse_arm64_address(std::string_view text, ParsedOperand& parsed) {
  Operand& operand = parsed.operand;
  const auto parts = split(text, ',');
  operand.kind = Operand::Kind::memory;
  operand.base = find_arm64_register(trim(parts[0]));
  if (!operand.base || trim(parts[0]).starts_with('w') || parts.size() > 3) return unknown_syntax();
  if (parts.size() == 1) return {};
  const std::string_view second = trim(parts[1]);
  operand.index = find_arm64_register(second);
  if (!operand.index) {
    return parts.size() == 2 ? parse_offset(without_hash(second), parsed) : unknown_syntax();
  }
  if (parts.size() == 3) PROCTAP_TRY(parse_extension(trim(parts[2]), operand));
  if (second.starts_with('w') && operand.index_width == IndexWidth::full) return unknown_syntax();
  return {};
}

}  // namespace

Result<> parse_arm64_location(std::string_view text, ParsedOperand& parsed) {
  if (text.starts_with('[')) {
    if (!text.ends_with(']')) return unknown_syntax();
    return parse_arm64_address(text.substr(1, text.size() - 2), parsed);
  }
  if (numbered(text, "vqdshbz")) return vector_register();
  parsed.operand.kind = Operand::Kind::value;
  parsed.operand.base = find_arm64_register(text);
  if (parsed.operand.base || text == "xzr" || text == "wzr") return {};
  return parse_sum(without_hash(text), parsed);
}

std::optional<Register> next_arm64_register(Register low) {
  if (low >= kLinkRegister) return {};
  return static_cast<Register>(low + 1);
}

}  // namespace proctap::usdt
