// Checks of the options that need no kernel.
#pragma once

#include <span>
#include <string>

#include "proctap/error.h"
#include "proctap/options.h"

namespace proctap::trace {

// Whether processes that do not exist yet can be selected other than by descent.
inline bool is_open_ended(const Selectors& selectors) {
  return selectors.all || !selectors.exe.empty() || !selectors.cgroup.empty();
}

// `option` names an argument that is not among `known`.
Error unknown_argument(std::string_view option, const std::string& name,
                       std::span<const std::string> known);

}  // namespace proctap::trace
