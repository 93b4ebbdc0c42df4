#include "hits/where.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/joined.h"
#include "base/text.h"

namespace proctap::hits {
namespace {

constexpr const char* kSyntax =
    "write ARG OP VALUE [&& ...] with == != < <= > >= or ^= (starts with), as in "
    "'bytes > 100 && name == \"tcp_inet\"'";

struct Spelling {
  std::string_view text;
  Operator op;
  std::uint8_t outcomes;
};

// The longer ones first.
constexpr std::array kOperators{Spelling{"==", Operator::equal, WIRE_EQUAL},
                                Spelling{"!=", Operator::unequal, WIRE_LESS | WIRE_GREATER},
                                Spelling{"<=", Operator::at_most, WIRE_LESS | WIRE_EQUAL},
                                Spelling{">=", Operator::at_least, WIRE_GREATER | WIRE_EQUAL},
                                Spelling{"^=", Operator::prefix, WIRE_EQUAL},
                                Spelling{"<", Operator::less, WIRE_LESS},
                                Spelling{">", Operator::greater, WIRE_GREATER},
                                Spelling{"=", Operator::equal, WIRE_EQUAL}};

Error expected(std::string_view what, std::string_view rest) {
  return usage_error(fmt::format("expected {} {}", what,
                                 rest.empty() ? "at the end" : fmt::format("before '{}'", rest)),
                     kSyntax);
}

Result<std::string> take_quoted(std::string_view& rest) {
  std::string text;
  for (std::size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == rest.front()) {
      rest.remove_prefix(at + 1);
      return text;
    }
    if (rest[at] == '\\' && at + 1 < rest.size()) {
      ++at;
      text += rest[at] == 'n' ? '\n' : rest[at] == 't' ? '\t' : rest[at];
    } else {
      text += rest[at];
    }
  }
  return usage_error("a quote is never closed", "write a quote inside a text as \\\" or \\'");
}

Result<Condition> take_condition(std::string_view& rest) {
  Condition condition{{rest.begin(), std::ranges::find_if_not(rest, is_word_letter)}};
  if (condition.argument.empty()) return expected("an argument's name", rest);
  rest = trim(rest.substr(condition.argument.size()));

  const auto* spelling = std::ranges::find_if(
      kOperators, [&](const Spelling& each) { return rest.starts_with(each.text); });
  if (spelling == kOperators.end()) return expected("an operator", rest);
  condition.op = spelling->op;
  rest = trim(rest.substr(spelling->text.size()));

  condition.quoted = rest.starts_with('"') || rest.starts_with('\'');
  if (condition.quoted) {
    auto text = take_quoted(rest);
    PROCTAP_TRY(text);
    condition.value = std::move(*text);
  } else {
    condition.value = rest.substr(0, rest.find_first_of(" \t\r\n&|="));
    if (condition.value.empty()) return expected("a value", rest);
    rest.remove_prefix(condition.value.size());
  }
  if (condition.value.size() > WIRE_TEXT) {
    return usage_error(fmt::format("a value has more than {} bytes", +WIRE_TEXT),
                       "compare its start with ^=");
  }
  return condition;
}

Result<> parse_expression(std::string_view rest, std::vector<Condition>& conditions) {
  for (rest = trim(rest);; rest = trim(rest.substr(2))) {
    if (conditions.size() == WIRE_CONDITIONS) {
      return usage_error(fmt::format("there are more than {} conditions", +WIRE_CONDITIONS),
                         "leave the rest to a tool such as jq");
    }
    auto condition = take_condition(rest);
    PROCTAP_TRY(condition);
    conditions.push_back(std::move(*condition));
    rest = trim(rest);
    if (rest.empty()) return {};
    if (!rest.starts_with("&&")) return expected("&&", rest);
  }
}

// The bits of a decimal or hexadecimal number that the type can hold.
std::optional<std::uint64_t> parse_number(std::string_view text, bool is_signed) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal) text.remove_prefix(2);
  std::uint64_t magnitude = 0;
  const auto [end, failed] =
      std::from_chars(text.begin(), text.end(), magnitude, hexadecimal ? 16 : 10);
  if (failed != std::errc{} || end != text.end()) return {};
  constexpr std::uint64_t kLargestSigned = std::numeric_limits<std::int64_t>::max();
  if (is_signed ? magnitude > kLargestSigned + (negative ? 1 : 0) : negative && magnitude != 0)
    return {};
  return negative ? 0 - magnitude : magnitude;
}

Result<wire_condition> compile_text(const Condition& condition, wire_condition wire,
                                    std::uint64_t longest) {
  if (condition.value.size() > longest) {
    return usage_error(fmt::format("only {} bytes of {} are read", longest, condition.argument),
                       "raise --max-string");
  }
  if (condition.op != Operator::equal && condition.op != Operator::unequal &&
      condition.op != Operator::prefix) {
    return usage_error(condition.argument + " is text, which has no order",
                       "compare it with ==, != or ^=");
  }
  wire.comparison = condition.op == Operator::prefix ? WIRE_TEXT_PREFIX : WIRE_WHOLE_TEXT;
  wire.value = condition.value.copy(wire.text, sizeof(wire.text));
  return wire;
}

}  // namespace

Result<std::vector<Condition>> parse_where(std::span<const std::string> expressions) {
  std::vector<Condition> conditions;
  for (const std::string& expression : expressions) {
    if (const auto parsed = parse_expression(expression, conditions); !parsed) {
      return parsed.error().within(fmt::format("--where '{}'", expression));
    }
  }
  return conditions;
}

Result<wire_condition> compile(const Condition& condition, ArgType type, std::uint64_t longest) {
  wire_condition wire{.outcomes =
                          std::ranges::find(kOperators, condition.op, &Spelling::op)->outcomes};
  const std::string& name = condition.argument;
  if (type == ArgType::str || type == ArgType::bytes) return compile_text(condition, wire, longest);
  if (type == ArgType::real) {
    return usage_error(name + " is a float, which the kernel cannot compare",
                       "filter it with a tool such as jq");
  }
  if (condition.op == Operator::prefix || condition.quoted) {
    return usage_error(
        name + " is a number, not text",
        "compare it with a number; if it points to text, say so: -m 'NAME(ARG:str, ...)'");
  }
  wire.comparison = type == ArgType::integer ? WIRE_SIGNED : WIRE_UNSIGNED;
  if (type == ArgType::boolean) {
    const bool is_true = condition.value == "true" || condition.value == "1";
    if ((!is_true && condition.value != "false" && condition.value != "0") ||
        condition.op > Operator::unequal) {
      return usage_error(name + " is a bool", "compare it with == true or == false");
    }
    if (is_true) wire.outcomes ^= WIRE_LESS | WIRE_EQUAL | WIRE_GREATER;  // anything but 0
    return wire;
  }
  const auto number = parse_number(condition.value, type == ArgType::integer);
  if (!number) {
    return usage_error(
        fmt::format("{} is {} integer of up to 64 bits, and '{}' is not", name,
                    type == ArgType::integer ? "a signed" : "an unsigned", condition.value),
        "write a decimal number, or a hexadecimal one with 0x");
  }
  wire.value = *number;
  return wire;
}

Error unknown_argument(std::string_view option, const std::string& name,
                       std::span<const std::string> known) {
  return usage_error(fmt::format("{}: no chosen marker has an argument named {}", option, name),
                     "they have " + (known.empty() ? "no arguments" : joined(known, ", ")));
}

}  // namespace proctap::hits
