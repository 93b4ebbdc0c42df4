#include "catalog/d_types.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "base/identifier.h"

namespace proctap::catalog {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool is_keyword(std::string_view word) {
  return is_among(
      word, {"void", "char", "short", "int", "long", "signed", "unsigned", "float", "double"});
}

// Leaves out qualifiers, the bodies of structures and the sizes of arrays.
std::vector<Token> essentials(Tokens tokens) {
  std::vector<Token> kept;
  int depth = 0;
  for (const Token& token : tokens) {
    const bool is_qualifier = is_among(
        token.text, {"const", "volatile", "restrict", "__restrict", "register", "userland"});
    if (depth == 0 && !is_qualifier) kept.push_back(token);
    if (is_among(token.text, {"{", "["})) ++depth;
    if (is_among(token.text, {"}", "]"}) && depth > 0) --depth;
  }
  return kept;
}

bool take(Tokens& tokens, std::string_view text) {
  if (tokens.empty() || tokens[0].text != text) return false;
  tokens = tokens.subspan(1);
  return true;
}

std::string_view take_identifier(Tokens& tokens) {
  if (tokens.empty() || !is_identifier(tokens[0].text)) return {};
  const std::string_view name = tokens[0].text;
  tokens = tokens.subspan(1);
  return name;
}

CType take_keywords(Tokens& tokens) {
  CType type{ArgType::integer};
  bool has_sign = false;
  while (!tokens.empty() && is_keyword(tokens[0].text)) {
    const std::string_view word = take_identifier(tokens);
    if (word == "unsigned") type.base = ArgType::unsigned_integer;
    if (word == "float" || word == "double") type.base = ArgType::real;
    has_sign = has_sign || word.ends_with("signed");
    type.is_char = type.is_char || word == "char";
  }
  // `unsigned char *` is how C says "bytes", which need not end with a NUL.
  type.is_char = type.is_char && !has_sign;
  if (type.is_char) type.base.reset();
  return type;
}

}  // namespace

std::optional<ArgType> CType::argument_type() const {
  if (pointers == 0) return base;
  return is_char && pointers == 1 ? ArgType::str : ArgType::pointer;
}

CType CTypes::named(std::string_view name) const {
  if (name == "bool" || name == "_Bool") return {ArgType::boolean};
  if (const auto found = typedefs_.find(name); found != typedefs_.end()) return found->second;
  if (name == "string") return {.is_char = true, .pointers = 1};
  if (is_among(name, {"uint8_t", "uint16_t", "uint32_t", "uint64_t", "uintptr_t", "size_t"})) {
    return {ArgType::unsigned_integer};
  }
  if (is_among(name, {"int8_t", "int16_t", "int32_t", "int64_t", "intptr_t", "ssize_t"})) {
    return {ArgType::integer};
  }
  return {};
}

CType CTypes::take_specifiers(Tokens& tokens) const {
  if (is_keyword(tokens[0].text)) return take_keywords(tokens);
  const std::string_view name = take_identifier(tokens);
  if (!is_among(name, {"struct", "union", "enum"})) return named(name);
  take_identifier(tokens);
  take(tokens, "{");
  return {};
}

std::optional<CDeclaration> CTypes::parse(Tokens tokens) const {
  const std::vector<Token> kept = essentials(tokens);
  Tokens rest = kept;
  if (rest.empty() || !is_identifier(rest[0].text)) return {};
  CDeclaration declared{take_specifiers(rest)};
  while (take(rest, "*")) ++declared.type.pointers;
  if (take(rest, "(")) {  // a pointer to a function or to an array
    if (!take(rest, "*")) return {};
    return CDeclaration{{.pointers = 1}, take_identifier(rest)};
  }
  declared.name = take_identifier(rest);
  while (take(rest, "[")) ++declared.type.pointers;
  if (!rest.empty()) return {};
  return declared;
}

void CTypes::add_typedef(Tokens tokens) {
  const auto declared = parse(tokens);
  if (declared && !declared->name.empty()) typedefs_[declared->name] = declared->type;
}

}  // namespace proctap::catalog
