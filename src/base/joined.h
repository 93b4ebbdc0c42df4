// Words with a separator between them. At -O3, gcc 12 warns falsely of fmt::join.
#pragma once

#include <string>
#include <string_view>

namespace proctap {

std::string joined(const auto& words, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& word : words) {
    text.append(before).append(word);
    before = separator;
  }
  return text;
}

}  // namespace proctap
