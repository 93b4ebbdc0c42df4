#include "catalog/d_tokens.h"

#include <algorithm>
#include <utility>

#include "base/identifier.h"
#include "catalog/catalog.h"

namespace proctap::catalog {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// A string that is not closed ends with its line.
std::size_t quoted_length(std::string_view text) {
  for (std::size_t i = 1; i < text.size() && text[i] != '\n'; ++i) {
    if (text[i] == '"') return i + 1;
    if (text[i] == '\\' && text.substr(i + 1, 1) != "\n") ++i;
  }
  return std::min(text.find('\n'), text.size());
}

std::size_t token_length(std::string_view text) {
  if (text[0] == '"') return quoted_length(text);
  const auto is_wide = [](char letter) { return static_cast<unsigned char>(letter) >= 0x80; };
  const auto* end = is_wide(text[0]) ? std::find_if_not(text.begin(), text.end(), is_wide)
                                     : std::find_if_not(text.begin(), text.end(), is_word_letter);
  return std::max<std::size_t>(1, end - text.begin());
}

// White space other than a newline, or a backslash that continues its line.
std::size_t blank_length(std::string_view text) {
  if (text.starts_with("\\\n") || text.starts_with(kNoBreakSpace)) return 2;
  return std::string_view(" \t\f\v\x1a").find(text[0]) == std::string_view::npos ? 0 : 1;
}

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view text) : rest_(text) {}

  Result<std::vector<Token>> run() {
    std::vector<Token> tokens;
    while (!rest_.empty()) {
      if (rest_.starts_with('\n')) {
        take(1);
        next_.starts_line = true;
      } else if (const std::size_t blank = blank_length(rest_); blank != 0) {
        take(blank);
      } else if (rest_.starts_with("//")) {
        keep_comment(take(rest_.find('\n')).substr(2), next_.line == comment_end_ + 1);
      } else if (rest_.starts_with("/*")) {
        const std::size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) return error_at(next_.line, "a comment has no end");
        keep_comment(take(end + 2).substr(2, end - 2), false);
      } else {
        if (next_.line > comment_end_ + 1) next_.comment = {};
        next_.text = take(token_length(rest_));
        tokens.push_back(std::exchange(next_, {.line = next_.line}));
      }
    }
    return tokens;
  }

 private:
  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    next_.line += static_cast<std::size_t>(std::count(taken.begin(), taken.end(), '\n'));
    return taken;
  }

  // A comment after code is about that code, not about what follows.
  void keep_comment(std::string_view comment, bool continues) {
    if (!next_.starts_line) return;
    comment_end_ = next_.line;
    const bool joins = continues && !next_.comment.empty();
    next_.comment = joins ? std::string_view(next_.comment.begin(), comment.end()) : comment;
  }

  std::string_view rest_;
  Token next_{.starts_line = true};
  std::size_t comment_end_ = 0;  // its last line
};

}  // namespace

Result<std::vector<Token>> tokenize(std::string_view text) { return Tokenizer(text).run(); }

}  // namespace proctap::catalog
