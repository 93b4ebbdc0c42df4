// What a marker's arguments are called, and the text form "name:type, name:type".
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proctap/error.h"
#include "proctap/marker.h"
#include "sites/expression.h"

namespace proctap::catalog {

// A marker's part in a start/done pair.
struct SpanRole {
  std::string name;     // of the span, such as "query"
  std::string partner;  // the marker at the other end
  bool is_start = false;
  std::vector<std::size_t> key{};  // the arguments that pair the ends; none: the thread does
  bool nests = true;               // false: a second start means that the first never ends
  bool crosses_processes = false;  // another process may end it
};

struct Signature {
  std::vector<Parameter> parameters{};
  std::string message{};  // see MarkerInfo
  std::string description{};
  std::optional<SpanRole> span{};
};

inline constexpr std::size_t kLongestParameterName = 64;
inline constexpr std::size_t kMostKeyArguments = 8;

// The names are unique identifiers, and a length refers to an `int` or a `uint`.
Result<std::vector<Argument>> parse_arguments(std::string_view text);

// The same without expressions and widths, as a catalog has them.
Result<std::vector<Parameter>> parse_parameters(std::string_view text);

// What parse_parameters reads.
std::string format_parameters(std::span<const Parameter> parameters);

// Such as "int" or "str[size]".
std::string format_type(std::span<const Parameter> parameters, std::size_t position);

std::optional<std::size_t> position_of(std::span<const Parameter> parameters,
                                       std::string_view name);

// A name for the parameter after `earlier`: `wish` or, if that is empty, argN. Underscores are
// added until it is unique.
std::string next_parameter_name(std::span<const Parameter> earlier, std::string wish = {});

// DTrace shows the "__" of a name as "-". This is the form with "__"; a glob's [a-z] is kept.
std::string canonical_name(std::string_view name);

}  // namespace proctap::catalog
