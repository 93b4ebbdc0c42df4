// --where: comparisons of marker arguments with constants.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "proctap/error.h"
#include "proctap/marker.h"
#include "wire.h"

namespace proctap::hits {

enum class Operator : std::uint8_t { equal, unequal, less, at_most, greater, at_least, prefix };

struct Condition {
  std::string argument;
  Operator op = Operator::equal;
  std::string value{};  // its meaning depends on the argument's type
  bool quoted = false;
};

// The conditions of all the expressions, each of them ARG OP VALUE [&& ...].
Result<std::vector<Condition>> parse_where(std::span<const std::string> expressions);

// `longest` is the most bytes that are read of a string. The result's `arg` is left to set.
Result<wire_condition> compile(const Condition& condition, ArgType type, std::uint64_t longest);

// `option` names an argument that is not among `known`.
Error unknown_argument(std::string_view option, const std::string& name,
                       std::span<const std::string> known);

}  // namespace proctap::hits
