// The parameters and operands of a function's entry and of its return: from its signature, its
// debug information and the ABI.
#pragma once

#include <string>
#include <vector>

#include "functions/debug_info.h"
#include "sites/function_query.h"

namespace proctap::functions {

struct Values {
  std::vector<Parameter> parameters{};
  std::vector<Operand> operands{};  // one for each parameter, and then the lengths of texts
};

struct CallValues {
  Values arguments;  // as they are at the function's first instruction
  Values result;     // one parameter, or none
};

// `declared` is null without debug information.
CallValues values_of(Arch arch, const Symbol& symbol, const FunctionPattern& pattern,
                     const Declaration* declared);

}  // namespace proctap::functions
