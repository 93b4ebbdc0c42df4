// Applies the signature that comes with a marker's pattern to a site's operands.
#pragma once

#include <span>
#include <vector>

#include "sites/expression.h"

namespace proctap::catalog {

struct MarkerArguments {
  std::vector<Operand> operands{};  // one for each argument, and then those that the site has more
  std::vector<std::optional<std::size_t>> positions{};  // among these, of each of the site's
};

// The arguments without an expression stand for the site's operands, in order, and are no more than
// those. An expression can also start from one of the `declared` names of the operands.
MarkerArguments apply_arguments(std::span<const Argument> arguments,
                                std::span<const Operand> operands,
                                std::span<const Parameter> declared);

}  // namespace proctap::catalog
