// What is known of one address in code.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stacks/rule.h"

namespace proctap::stacks {

struct Call {
  std::string function{}, source{};  // each empty if it is not known
  std::uint32_t line = 0;
};

// It never changes once it is shared, so any thread may read it.
struct Place {
  std::string file{};
  std::uint64_t offset = 0;   // from the last call's function, or without a name from the file
  std::vector<Call> calls{};  // innermost first; all but the last are inlined. Never empty
  std::optional<Rule> rule{};
  bool is_rule_guessed = false;   // from the look of the code, where there is no table
  bool may_be_outermost = false;  // though no rule says so, a null frame pointer here ends a stack
};

using SharedPlace = std::shared_ptr<const Place>;

}  // namespace proctap::stacks
