// A JSON document whose values know their line, for errors that people can find.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proctap/error.h"

namespace proctap::catalog {

struct JsonNode {
  enum class Kind : std::uint8_t { null, boolean, number, string, array, object };

  Kind kind = Kind::null;
  std::size_t line = 1;
  std::string key{};   // of a member of an object
  std::string text{};  // of a string
  bool truth = false;  // of a boolean
  std::vector<JsonNode> children{};
};

// Comments are allowed, and 8 levels of nesting. An error starts with the number of its line.
Result<JsonNode> parse_json_tree(std::string_view text);

}  // namespace proctap::catalog
