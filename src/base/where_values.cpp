// What a --where expression means for typed arguments.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/errors.h"
#include "base/where.h"

namespace proctap::where {
namespace {

bool is_textual(ArgType type) { return type == ArgType::str || type == ArgType::bytes; }

bool needs_text(Operator op) { return op == Operator::prefix || op == Operator::contains; }

bool needs_order(Operator op) { return op >= Operator::less && op <= Operator::at_least; }

bool compare_numbers(const Number& left, Operator op, const Number& right) {
  switch (op) {
    case Operator::equal: return left == right;
    case Operator::unequal: return left != right;
    case Operator::less: return left < right;
    case Operator::at_most: return !(right < left);
    case Operator::greater: return right < left;
    case Operator::at_least: return !(left < right);
    default: return false;
  }
}

// A text that was cut equals nothing.
bool compare_texts(const Value& value, Operator op, const Condition& condition) {
  if (condition.number && !needs_text(op) && value.text.starts_with("0x")) {
    const auto pointer = parse_number(value.text);
    if (pointer) return compare_numbers(*pointer, op, *condition.number);
  }
  const bool is_equal = value.state == ValueState::whole && value.text == condition.value;
  switch (op) {
    case Operator::equal: return is_equal;
    case Operator::unequal: return !is_equal;
    case Operator::prefix: return value.text.starts_with(condition.value);
    case Operator::contains: return value.text.find(condition.value) != std::string_view::npos;
    default: return false;
  }
}

bool compare(const Value& value, ArgType type, Operator op, const Condition& condition) {
  if (value.state > ValueState::truncated || type == ArgType::real) return false;
  if (is_textual(type)) return compare_texts(value, op, condition);
  if (type == ArgType::boolean) {
    const std::optional<bool> truth = truth_of(condition);
    return truth && op <= Operator::unequal &&
           ((value.bits != 0) == *truth) == (op == Operator::equal);
  }
  const bool negative = type == ArgType::integer && std::bit_cast<std::int64_t>(value.bits) < 0;
  return condition.number && compare_numbers({negative, value.bits}, op, *condition.number);
}

struct Hit {
  const Expression& expression;
  std::span<const Parameter> parameters;
  std::span<const Value> values;

  // None if nothing of the node applies.
  [[nodiscard]] std::optional<bool> verdict(const Node& node) const {
    if (node.kind == Node::Kind::condition) return verdict(expression.conditions[node.condition]);
    const bool decisive = node.kind == Node::Kind::either;
    std::optional<bool> result;
    for (const Node& part : node.parts) {
      if (const auto holds = verdict(part)) result = holds;
      if (result == decisive) break;
    }
    return result;
  }

  [[nodiscard]] std::optional<bool> verdict(const Condition& condition) const {
    const bool is_any = means_any(condition, parameters);
    const bool wants_none = is_any && condition.op == Operator::unequal;
    const Operator op = wants_none ? Operator::equal : condition.op;
    std::optional<bool> result;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (is_any ? !is_textual(parameters[i].type) : parameters[i].name != condition.argument)
        continue;
      if (compare(values[i], parameters[i].type, op, condition)) return !wants_none;
      result = wants_none;
    }
    return result;
  }
};

}  // namespace

std::optional<bool> truth_of(const Condition& condition) {
  if (condition.quoted) return {};
  if (condition.value == "true" || condition.value == "1") return true;
  if (condition.value == "false" || condition.value == "0") return false;
  return {};
}

bool means_any(const Condition& condition, std::span<const Parameter> parameters) {
  return condition.argument == kAny &&
         std::ranges::find(parameters, kAny, &Parameter::name) == parameters.end();
}

std::vector<std::size_t> positions_of(const Condition& condition,
                                      std::span<const Parameter> parameters) {
  const bool is_any = means_any(condition, parameters);
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (is_any ? is_textual(parameters[i].type) : parameters[i].name == condition.argument)
      positions.push_back(i);
  }
  return positions;
}

bool applies(const Expression& expression, const Node& node,
             std::span<const Parameter> parameters) {
  if (node.kind == Node::Kind::condition)
    return !positions_of(expression.conditions[node.condition], parameters).empty();
  return std::ranges::any_of(
      node.parts, [&](const Node& part) { return applies(expression, part, parameters); });
}

Result<> check(const Condition& condition, ArgType type) {
  const std::string& name = condition.argument;
  if (is_textual(type)) {
    if (!needs_order(condition.op)) return {};
    return usage_error(name + " is text, which has no order", "compare it with ==, !=, ^= or *=");
  }
  if (type == ArgType::real) {
    return usage_error(name + " is a float, which --where cannot compare",
                       "filter it with a tool such as jq");
  }
  if (needs_text(condition.op) || condition.quoted) {
    return usage_error(
        name + " is a number, not text",
        "compare it with a number; if it points to text, say so: -m 'NAME(ARG:str, ...)'");
  }
  if (type == ArgType::boolean) {
    if (truth_of(condition) && !needs_order(condition.op)) return {};
    return usage_error(name + " is a bool", "compare it with == true or == false");
  }
  const bool is_signed = type == ArgType::integer;
  if (const auto& number = condition.number;
      number && number->negative == (is_signed && std::bit_cast<std::int64_t>(number->bits) < 0)) {
    return {};
  }
  return usage_error(fmt::format("{} is {} integer of up to 64 bits, and '{}' is not", name,
                                 is_signed ? "a signed" : "an unsigned", condition.value),
                     "write a decimal number, or a hexadecimal one with 0x");
}

bool passes(const Expression& expression, std::span<const Parameter> parameters,
            std::span<const Value> values) {
  return Hit{expression, parameters, values}.verdict(expression.root).value_or(true);
}

}  // namespace proctap::where
