#include "catalog/signature.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/text.h"

namespace proctap::catalog {
namespace {

// In the order of ArgType.
constexpr std::array<std::string_view, 7> kTypeNames{"int", "uint", "bool", "float",
                                                     "ptr", "str",  "bytes"};

Error malformed_signature(std::string cause) {
  return usage_error(std::move(cause),
                     "write each argument as NAME:TYPE; the types are int, uint, bool, float, ptr, "
                     "str, str[LENGTH] and bytes[LENGTH], where LENGTH names another argument, and "
                     "int8 to int64, uint8 to uint64, float32 and float64");
}

struct Declaration {
  Argument argument;
  std::optional<std::string_view> length{};
};

// Takes the number of bits off a type such as "uint16", and gives its bytes.
std::optional<std::uint8_t> take_size(std::string_view& type) {
  for (const std::string_view stem : {"int", "uint", "float"}) {
    for (std::uint8_t size = stem == "float" ? 4 : 1; size <= 8; size *= 2) {
      if (type != fmt::format("{}{}", stem, 8 * size)) continue;
      type = stem;
      return size;
    }
  }
  return {};
}

Result<Declaration> parse_declaration(std::string_view text) {
  if (text.empty()) return malformed_signature("an argument is empty");
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos)
    return malformed_signature(fmt::format("'{}' has no :TYPE", text));
  const std::string_view name = trim(text.substr(0, colon));
  if (!is_identifier(name) || name.size() > kLongestParameterName) {
    return malformed_signature(fmt::format(
        "'{}' is no argument name: use up to 64 letters, digits and _, and no digit first", name));
  }
  Declaration declared{{{std::string(name)}}};
  std::string_view type = trim(text.substr(colon + 1));
  if (const std::size_t equals = type.find('='); equals != type.npos) {
    auto expression = parse_expression(type.substr(equals + 1));
    if (!expression) return expression.error().within(fmt::format("the expression of '{}'", name));
    declared.argument.expression = std::move(*expression);
    type = trim(type.substr(0, equals));
  }
  if (const std::size_t open = type.find('['); open != type.npos && type.ends_with(']')) {
    declared.length = trim(type.substr(open + 1, type.size() - open - 2));
    type = trim(type.substr(0, open));
  }
  declared.argument.size = take_size(type);
  const auto* known = std::find(kTypeNames.begin(), kTypeNames.end(), type);
  if (known == kTypeNames.end())
    return malformed_signature(fmt::format("'{}' is not a type", type));
  const auto chosen = static_cast<ArgType>(known - kTypeNames.begin());
  if (chosen == ArgType::bytes && !declared.length) {
    return malformed_signature(fmt::format("'{}' is bytes, so it needs a length", name));
  }
  if (declared.length && chosen != ArgType::bytes && chosen != ArgType::str) {
    return malformed_signature(fmt::format("'{}' is {}, so it takes no length", name, type));
  }
  declared.argument.parameter.type = chosen;
  return declared;
}

Result<std::size_t> find_length(std::span<const Parameter> parameters, std::string_view name) {
  const auto position = position_of(parameters, name);
  if (!position)
    return malformed_signature(fmt::format("the length '{}' is not one of the arguments", name));
  const ArgType type = parameters[*position].type;
  if (type != ArgType::integer && type != ArgType::unsigned_integer) {
    return malformed_signature(fmt::format("the length '{}' must be an int or a uint", name));
  }
  return *position;
}

}  // namespace

Result<std::vector<Argument>> parse_arguments(std::string_view text) {
  std::vector<Argument> arguments;
  if (trim(text).empty()) return arguments;
  if (static_cast<std::size_t>(std::count(text.begin(), text.end(), ',')) >= kMaxArguments) {
    return malformed_signature("a signature has at most 12 arguments");
  }
  std::vector<Parameter> parameters;
  std::vector<std::optional<std::string_view>> lengths;
  for (const std::string_view piece : split(text, ',')) {
    auto declared = parse_declaration(trim(piece));
    PROCTAP_TRY(declared);
    const Parameter& parameter = declared->argument.parameter;
    if (position_of(parameters, parameter.name)) {
      return malformed_signature(fmt::format("two arguments are called '{}'", parameter.name));
    }
    parameters.push_back(parameter);
    arguments.push_back(std::move(declared->argument));
    lengths.push_back(declared->length);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!lengths[i]) continue;
    const auto position = find_length(parameters, *lengths[i]);
    PROCTAP_TRY(position);
    arguments[i].parameter.length = *position;
  }
  return arguments;
}

Result<std::vector<Parameter>> parse_parameters(std::string_view text) {
  const auto arguments = parse_arguments(text);
  PROCTAP_TRY(arguments);
  std::vector<Parameter> parameters;
  for (const Argument& each : *arguments) {
    if (each.expression || each.size) {
      return usage_error(fmt::format("'{}' has a width or an expression", each.parameter.name),
                         "give those with the pattern, as in -m 'NAME(ARG:TYPE = EXPR)'");
    }
    parameters.push_back(each.parameter);
  }
  return parameters;
}

std::string format_type(std::span<const Parameter> parameters, std::size_t position) {
  const Parameter& parameter = parameters[position];
  const std::string_view name = kTypeNames.at(static_cast<std::size_t>(parameter.type));
  if (!parameter.length) return std::string(name);
  return fmt::format("{}[{}]", name, parameters[*parameter.length].name);
}

std::string format_parameters(std::span<const Parameter> parameters) {
  std::string text;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    text +=
        fmt::format("{}{}:{}", i == 0 ? "" : ", ", parameters[i].name, format_type(parameters, i));
  }
  return text;
}

std::optional<std::size_t> position_of(std::span<const Parameter> parameters,
                                       std::string_view name) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name == name) return i;
  }
  return {};
}

std::string next_parameter_name(std::span<const Parameter> earlier, std::string wish) {
  if (wish.empty()) wish = fmt::format("arg{}", earlier.size() + 1);
  while (position_of(earlier, wish)) wish += '_';
  return wish;
}

std::string canonical_name(std::string_view name) {
  std::string canonical;
  bool in_brackets = false;
  for (const char letter : name) {
    if (letter == '[' || letter == ']') in_brackets = letter == '[';
    if (letter == '-' && !in_brackets) {
      canonical += "__";
    } else {
      canonical += letter;
    }
  }
  return canonical;
}

}  // namespace proctap::catalog
