// One --marker option: [PROVIDER:]NAME[(ARG:TYPE, ...)].
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proctap/error.h"
#include "sites/expression.h"

namespace proctap::catalog {

inline constexpr std::size_t kLongestPattern = 4096;

// Names are canonical (see canonical_name), here and in the calls.
struct Pattern {
  std::string provider{};  // empty: any
  std::string name{};
  std::optional<std::vector<Argument>> arguments{};
  std::string text{};  // as typed, without the signature

  [[nodiscard]] bool allows_provider(const std::string& candidate) const;
  [[nodiscard]] bool allows_name(const std::string& candidate) const;
};

Result<Pattern> parse_pattern(std::string_view text);

}  // namespace proctap::catalog
