// Where a call's arguments are at the function's first instruction, and its result at a `ret`.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "functions/symbol_list.h"
#include "sites/operand.h"

namespace proctap::functions {

inline constexpr std::uint64_t kWord = 8;  // bytes in a register or a slot of the stack

// What a calling convention needs to know of a type.
struct Shape {
  enum class Kind : std::uint8_t {
    scalar,
    pair,          // a pointer and a length, as Rust's &str
    aggregate,     // a struct or a union
    with_array,    // one that has an array of several elements, which Go keeps out of registers
    by_reference,  // a C++ class that may not be copied bit by bit
    unknown,
  };
  struct Field {
    std::uint64_t offset = 0, size = 0;
    bool is_float = false;
  };

  Kind kind = Kind::scalar;
  std::uint64_t size = 0;  // 0 for void
  std::uint64_t alignment = 1;
  std::vector<Field> fields{};  // its scalars; left out if it is too large for any registers

  static Shape of_scalar(std::uint64_t size, bool is_float = false) {
    return {Kind::scalar, size, size, {{0, size, is_float}}};
  }
  static Shape of_pair() { return {Kind::pair, 16, 8, {{0, 8}, {8, 8}}}; }
};

// Where a value is: in memory, or piece by piece elsewhere.
struct Place {
  struct Piece {
    std::uint64_t offset = 0, size = 0;
    Operand operand{};
  };

  std::optional<Operand> address{};
  std::vector<Piece> pieces{};
  std::string problem{};  // why what no piece has cannot be read

  static Place nowhere(std::string problem) { return {.problem = std::move(problem)}; }
  static Place of(Operand operand) { return {.pieces = {{0, operand.size, std::move(operand)}}}; }

  [[nodiscard]] bool is_known() const { return address || !pieces.empty(); }
  // `size` bytes of the value, from `offset`.
  [[nodiscard]] Operand read(std::uint64_t offset, std::uint64_t size) const;
};

// One for each of `shapes`.
std::vector<Place> place_arguments(Arch arch, Language language, std::span<const Shape> shapes,
                                   const Shape& result);
Place place_result(Arch arch, Language language, const Shape& result);

// One of the first six of a C function that takes only integers and pointers.
Operand integer_argument(Arch arch, std::size_t position);

}  // namespace proctap::functions
