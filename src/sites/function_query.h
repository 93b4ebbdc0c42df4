// Which functions are wanted, and with what arguments. Unlike markers, they are too many for a
// source to give them all.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sites/beam.h"
#include "sites/expression.h"

namespace proctap {

// One --function option.
struct FunctionPattern {
  std::string text;    // all of it, as typed
  std::string file{};  // a glob for the base name; empty: any
  std::string name{};  // a glob
  std::optional<std::vector<Argument>> arguments{};
  bool has_arrow = false;
  std::optional<Argument> result{};  // none after an arrow: void

  bool operator==(const FunctionPattern&) const = default;
};

struct FunctionQuery {
  std::vector<FunctionPattern> patterns{};
  bool all_returns = false;         // also of the patterns without an arrow
  std::uint32_t most = UINT32_MAX;  // functions that a glob may choose in one file
  BeamQuery beam{};                 // the functions of Erlang VMs and their drivers

  bool operator==(const FunctionQuery&) const = default;
};

}  // namespace proctap
