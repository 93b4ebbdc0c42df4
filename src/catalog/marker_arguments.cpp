#include "catalog/marker_arguments.h"

#include <fmt/core.h>

#include "catalog/signature.h"

namespace proctap::catalog {
namespace {

using Step = Expression::Step;

constexpr std::uint8_t kSizeOfInt = 4;

// The note knows the operand's width. More bytes would be another value's, and fewer are no float.
Operand narrowed(Operand operand, const Argument& argument) {
  if (argument.size > operand.size || argument.parameter.type == ArgType::real) return operand;
  return read_as(std::move(operand), argument, std::nullopt);
}

Operand evaluate(Operand operand, const Argument& argument) {
  const std::vector<Step>& steps = argument.expression->steps;
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::member) {
      return unsupported_operand(
          "a marker's note has no types, and so no members; use *(EXPR + BYTES)");
    }
    operand = step.kind == Step::Kind::add ? add_to(std::move(operand), step.bytes)
                                           : load_from(std::move(operand), sizeof(std::uint64_t));
  }
  const bool is_loaded = !steps.empty() && steps.back().kind == Step::Kind::load;
  return is_loaded ? read_as(std::move(operand), argument, kSizeOfInt)
                   : narrowed(std::move(operand), argument);
}

}  // namespace

MarkerArguments apply_arguments(std::span<const Argument> arguments,
                                std::span<const Operand> operands,
                                std::span<const Parameter> declared) {
  std::vector<Parameter> plain;
  for (const Argument& each : arguments) {
    if (!each.expression) plain.push_back(each.parameter);
  }
  MarkerArguments result;
  for (const Argument& each : arguments) {
    if (!each.expression) {
      result.operands.push_back(narrowed(operands[result.positions.size()], each));
      result.positions.emplace_back(result.operands.size() - 1);
      continue;
    }
    const std::string& root = each.expression->root;
    auto position = position_of(plain, root);
    if (!position) position = position_of(declared, root);
    if (!position) position = numbered_argument(root);
    result.operands.push_back(position && *position < operands.size()
                                  ? evaluate(operands[*position], each)
                                  : unsupported_operand("the marker has no argument " + root));
  }
  for (const Operand& operand : operands.subspan(plain.size())) {
    const bool fits = result.operands.size() < kMaxArguments;
    result.positions.push_back(fits ? std::optional(result.operands.size()) : std::nullopt);
    if (fits) result.operands.push_back(operand);
  }
  return result;
}

}  // namespace proctap::catalog
