// What the C types in a DTrace provider file mean for an argument.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string_view>

#include "catalog/d_tokens.h"
#include "proctap/marker.h"

namespace proctap::catalog {

struct CType {
  std::optional<ArgType> base{};  // none: only the note can tell
  bool is_char = false;
  std::size_t pointers = 0;

  [[nodiscard]] std::optional<ArgType> argument_type() const;
};

struct CDeclaration {
  CType type{};
  std::string_view name{};  // empty if it has none
};

class CTypes {
 public:
  // A type, with or without a name. Nothing if the tokens are not that.
  [[nodiscard]] std::optional<CDeclaration> parse(std::span<const Token> tokens) const;

  // Takes what stands between `typedef` and `;`. One that is not understood stays an unknown type.
  void add_typedef(std::span<const Token> tokens);

 private:
  [[nodiscard]] CType named(std::string_view name) const;
  CType take_specifiers(std::span<const Token>& tokens) const;

  std::map<std::string_view, CType> typedefs_;
};

}  // namespace proctap::catalog
