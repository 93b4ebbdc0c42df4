// A type in DWARF debug information, without its typedefs and qualifiers.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "functions/abi.h"

namespace proctap::functions {

// These two look through DW_AT_abstract_origin and DW_AT_specification.
std::string_view text_of(Dwarf_Die die, unsigned attribute);
std::optional<std::uint64_t> number_of(Dwarf_Die die, unsigned attribute);

std::vector<Dwarf_Die> children_of(Dwarf_Die die);

struct Member;

// Valid for as long as its Dwarf is.
class Type {
 public:
  enum class Kind : std::uint8_t {
    none,  // void
    signed_integer,
    unsigned_integer,
    boolean,
    real,
    pointer,
    text,  // a pointer and a length: Go's string, or Rust's &str
    array,
    record,
    other,
  };

  Type() = default;
  // That of a parameter, a member or a function's result, or what a pointer or an array is of.
  static Type of(Dwarf_Die owner);

  [[nodiscard]] Kind kind() const;
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] Type target() const { return die_ ? of(*die_) : Type(); }
  [[nodiscard]] bool is_char() const { return name() == "char"; }
  [[nodiscard]] Shape shape() const;

  // With those of base classes and of nameless structs and unions. If the type is only declared
  // here, they come from a definition elsewhere in the file.
  [[nodiscard]] std::vector<Member> members() const;

 private:
  class Flattener;
  explicit Type(Dwarf_Die die) : die_(die) {}
  [[nodiscard]] Type defined() const;
  void add_members(std::vector<Member>& all, std::uint64_t offset, int& budget) const;

  std::optional<Dwarf_Die> die_;
};

struct Member {
  std::string_view name;
  std::uint64_t offset = 0;
  Type type{};
  bool is_bit_field = false;
};

}  // namespace proctap::functions
