// The grammar of --where, and what an expression says of a hit's values. The kernel's filter is
// compiled from the same tree (hits/filter.h), and tests hold the two to one meaning.
//
// A condition whose argument a marker lacks is left out of the expression for that marker, whether
// it stands by && or by ||. A marker for which nothing is left passes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proctap/error.h"
#include "proctap/marker.h"

namespace proctap::where {

inline constexpr std::size_t kMostConditions = 16;
inline constexpr std::size_t kLongestValue = 128;
inline constexpr std::size_t kDeepestNesting = 8;

// The name that stands for every text argument, unless a marker has an argument of that name.
inline constexpr std::string_view kAny = "any";

enum class Operator : std::uint8_t {
  equal,
  unequal,
  less,
  at_most,
  greater,
  at_least,
  prefix,
  contains
};

// Any value of a signed or an unsigned integer of 64 bits.
struct Number {
  bool negative = false;
  std::uint64_t bits = 0;  // two's complement

  [[nodiscard]] bool operator==(const Number&) const = default;
  [[nodiscard]] bool operator<(const Number& other) const {
    return negative != other.negative ? negative : bits < other.bits;
  }
};

// A decimal number, or a hexadecimal one with 0x.
std::optional<Number> parse_number(std::string_view text);

struct Condition {
  std::string argument;
  Operator op = Operator::equal;
  std::string value{};             // its meaning depends on the argument's type
  std::optional<Number> number{};  // the value, if it is a number without quotes
  bool quoted = false;
};

// The value of a condition on a bool; none if it is no such value.
std::optional<bool> truth_of(const Condition& condition);

struct Node {
  enum class Kind : std::uint8_t { all, either, condition };

  Kind kind = Kind::all;
  std::size_t condition = 0;  // its position in the expression
  std::vector<Node> parts{};  // none is of this node's own kind
  std::string text{};         // as it was written
};

struct Expression {
  std::vector<Condition> conditions{};
  Node root{};  // of kind `all`
};

// The expression that holds when all of `texts` do.
Result<Expression> parse(std::span<const std::string> texts);

// Whether the condition is about all of these parameters' texts, and not about one by its name.
bool means_any(const Condition& condition, std::span<const Parameter> parameters);

// The positions of the parameters that a condition is about; empty if it does not apply.
std::vector<std::size_t> positions_of(const Condition& condition,
                                      std::span<const Parameter> parameters);

// Whether any condition of `node` applies.
bool applies(const Expression& expression, const Node& node, std::span<const Parameter> parameters);

// An error if the operator or the value does not suit an argument of this type.
Result<> check(const Condition& condition, ArgType type);

// Whether a hit passes. A condition that does not suit a value's type does not hold. A recording
// does not tell signed from unsigned, nor a pointer from text, so integers are compared by their
// value, and so is text such as "0x7f" with a number.
bool passes(const Expression& expression, std::span<const Parameter> parameters,
            std::span<const Value> values);

}  // namespace proctap::where
