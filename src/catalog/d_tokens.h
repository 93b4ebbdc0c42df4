// The tokens of a DTrace provider file, after as much preprocessing as such files need.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "proctap/error.h"

namespace proctap::catalog {

// A word, a quoted string or one other character. Views point into the file's text.
struct Token {
  std::string_view text{};
  std::size_t line = 1;
  bool starts_line = false;
  std::string_view comment{};  // the one on the lines just before it, without its delimiters
};

using Tokens = std::span<const Token>;

// Lines end with LF. An error starts with the number of its line.
Result<std::vector<Token>> tokenize(std::string_view text);

// Follows #if and its kin, expands macros that have no parameters and drops other directives.
Result<std::vector<Token>> preprocess(const std::vector<Token>& tokens);

}  // namespace proctap::catalog
