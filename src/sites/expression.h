// The EXPR of `ARG:TYPE = EXPR`, and the arithmetic on operands that evaluating one takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proctap/error.h"
#include "proctap/marker.h"
#include "sites/operand.h"

namespace proctap {

// A name, and what is done to its value, in order.
struct Expression {
  struct Step {
    enum class Kind : std::uint8_t { member, add, load };
    Kind kind = Kind::load;
    std::string member{};    // of a struct, or of the one that a pointer points at
    std::int32_t bytes = 0;  // to add

    bool operator==(const Step&) const = default;
  };

  std::string root;
  std::vector<Step> steps{};

  bool operator==(const Expression&) const = default;
};

// One `ARG:TYPE[ = EXPR]` of a signature.
struct Argument {
  Parameter parameter;
  std::optional<std::uint8_t> size{};  // in bytes, if the type says it, as int16 does
  std::optional<Expression> expression{};

  bool operator==(const Argument&) const = default;
};

// NAME, EXPR->MEMBER, EXPR.MEMBER, *EXPR, EXPR + N, EXPR - N and (EXPR), with C's precedence.
Result<Expression> parse_expression(std::string_view text);

// What parse_expression reads.
std::string format_expression(const Expression& expression);

// 0 for "arg1", and so on up to "arg32".
std::optional<std::size_t> numbered_argument(std::string_view name);

Operand unsupported_operand(std::string problem);

// The value of `pointer`, plus `bytes`. Unsupported unless `pointer` has 8 bytes.
Operand add_to(Operand pointer, std::int64_t bytes);

// The `size` bytes that `pointer` points at.
Operand load_from(Operand pointer, std::uint8_t size);

// Gives an operand the width and the sign that `argument` asks for. Without a width of its own, an
// integer takes `usual_size`, which is for an operand whose source does not know its width.
Operand read_as(Operand operand, const Argument& argument, std::optional<std::uint8_t> usual_size);

}  // namespace proctap
