// Quoting for a POSIX shell.
#pragma once

#include <string>
#include <string_view>

namespace proctap {

// `word` as it is, or in single quotes if a shell could read it as anything but itself. Control
// characters are kept. shellWord() in report/render/page/text.js must quote the same words.
inline std::string shell_word(std::string_view word) {
  constexpr std::string_view kSpecial = " \t\n'\"\\$`|&;<>()*?[]{}#~!";
  if (!word.empty() && word.find_first_of(kSpecial) == std::string_view::npos) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char& letter : word) {
    quoted += letter == '\'' ? std::string_view(R"('\'')") : std::string_view(&letter, 1);
  }
  return quoted + "'";
}

}  // namespace proctap
