// Saying why a pattern chose nothing.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "catalog/pattern.h"
#include "proctap/error.h"

namespace proctap::catalog {

inline constexpr std::size_t kMostSuggestions = 3;

// `seen` holds "provider:name" of every marker in `paths`.
Error explain_no_match(const Pattern& pattern, std::span<const std::string> seen,
                       std::span<const std::string> paths);

// If one of `paths` is a known runtime that `pattern` could mean, and its markers are not among
// `seen`: that it has none, and how to build it with them.
std::optional<Error> explain_runtime_without_markers(const Pattern& pattern,
                                                     std::span<const std::string> seen,
                                                     std::span<const std::string> paths);

}  // namespace proctap::catalog
