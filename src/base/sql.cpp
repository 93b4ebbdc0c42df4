#include "base/sql.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/identifier.h"

namespace proctap {
namespace {

struct SqlToken {
  enum class Kind : std::uint8_t { space, comment, word, quoted_name, literal, parameter, sign };

  Kind kind = Kind::sign;
  std::string_view text;
};

constexpr bool is_sql_space(char letter) {
  return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

// Every byte outside ASCII counts as a letter.
constexpr bool is_sql_letter(char letter) {
  return is_word_letter(letter) || static_cast<unsigned char>(letter) >= 0x80;
}

constexpr char lowered_ascii(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

// Splits a text into tokens. Positions are in the text; kOpen is the end of what is never closed.
class SqlLexer {
 public:
  SqlLexer(std::string_view text, bool is_cut) : text_(text), is_cut_(is_cut) {
    ends_open_ = !is_cut && !is_whole_from(0, false);
  }

  std::optional<SqlToken> next() {
    if (at_ >= text_.size()) return {};
    const auto [kind, end] = scan(at_);
    const SqlToken token{kind, text_.substr(at_, end - at_)};
    at_ = end;
    if (!may_be_misquoted(token) && !may_end_elsewhere(token)) return token;
    // Nothing after it is known to be no literal.
    at_ = kOpen;
    return SqlToken{Kind::literal, text_.substr(token.text.data() - text_.data())};
  }

 private:
  using Kind = SqlToken::Kind;
  struct Scanned {
    Kind kind;
    std::size_t end;
  };
  static constexpr std::size_t kOpen = std::string_view::npos;

  [[nodiscard]] char letter_at(std::size_t at) const {
    return at < text_.size() ? text_[at] : '\0';
  }

  [[nodiscard]] bool has_at(std::size_t at, std::string_view piece) const {
    return at <= text_.size() && text_.substr(at).starts_with(piece);
  }

  template <typename Test>
  [[nodiscard]] std::size_t end_of_run(std::size_t at, Test test) const {
    while (at < text_.size() && test(text_[at])) ++at;
    return at;
  }

  [[nodiscard]] std::size_t end_of_line(std::size_t at) const {
    return std::min(text_.find_first_of("\r\n", at), text_.size());
  }

  [[nodiscard]] std::size_t end_of_block_comment(std::size_t at) const {
    for (std::size_t depth = 0; at < text_.size();) {
      const bool opens = has_at(at, "/*");
      const bool closes = has_at(at, "*/");
      at += opens || closes ? 2 : 1;
      if (opens) ++depth;
      if (closes && --depth == 0) return at;
    }
    return kOpen;
  }

  // A string goes on at a quote from which only a line's end, spaces and "--" comments part it.
  [[nodiscard]] std::optional<std::size_t> continuation(std::size_t at) const {
    bool has_line_end = false;
    while (is_sql_space(letter_at(at)) || has_at(at, "--")) {
      has_line_end |= text_[at] == '\n' || text_[at] == '\r';
      at = text_[at] == '-' ? end_of_line(at) : at + 1;
    }
    return has_line_end && letter_at(at) == '\'' ? std::optional(at) : std::nullopt;
  }

  // `at` is the opening quote, of either kind.
  [[nodiscard]] std::size_t end_of_quoted(std::size_t at, bool backslash_escapes) const {
    const char quote = text_[at];
    for (++at; at < text_.size(); ++at) {
      if (text_[at] == quote && letter_at(at + 1) != quote) {
        const auto more = quote == '\'' ? continuation(at + 1) : std::nullopt;
        if (!more) return at + 1;
        at = *more;
      } else if (text_[at] == quote || (backslash_escapes && text_[at] == '\\')) {
        ++at;
      }
    }
    return kOpen;
  }

  // Letters are taken too, for 0xFF, 1e9 and 1_000.
  [[nodiscard]] std::size_t end_of_number(std::size_t at) const {
    for (;; ++at) {
      at = end_of_run(at, is_word_letter);
      const bool is_point = letter_at(at) == '.' && letter_at(at + 1) != '.';
      const bool is_exponent_sign = (letter_at(at) == '-' || letter_at(at) == '+') &&
                                    lowered_ascii(text_[at - 1]) == 'e' &&
                                    is_digit(letter_at(at + 1));
      if (!is_point && !is_exponent_sign) return at;
    }
  }

  [[nodiscard]] Scanned scan_dollar(std::size_t at) const {
    if (is_digit(letter_at(at + 1))) return {Kind::parameter, end_of_run(at + 1, is_digit)};
    const std::size_t last = end_of_run(at + 1, is_sql_letter);
    if (letter_at(last) != '$') return {Kind::sign, at + 1};
    const std::string_view tag = text_.substr(at, last + 1 - at);
    const std::size_t closing = text_.find(tag, last + 1);
    return {Kind::literal, closing == kOpen ? kOpen : closing + tag.size()};
  }

  Scanned scan_plain_string(std::size_t quote) {
    if (may_escape_) end_if_escaping_ = end_of_quoted(quote, true);
    return {Kind::literal, end_of_quoted(quote, always_escapes_)};
  }

  Scanned scan(std::size_t at) {
    end_if_escaping_ = 0;
    const char first = lowered_ascii(text_[at]);
    const char second = letter_at(at + 1);
    if (is_sql_space(first)) return {Kind::space, end_of_run(at, is_sql_space)};
    if (first == '-' && second == '-') return {Kind::comment, end_of_line(at)};
    if (first == '/' && second == '*') return {Kind::comment, end_of_block_comment(at)};
    if (first == '"') return {Kind::quoted_name, end_of_quoted(at, false)};
    if (first == '$') return scan_dollar(at);
    if (first == '\'') return scan_plain_string(at);
    if (second == '\'' && first == 'n') return scan_plain_string(at + 1);
    if (second == '\'' && (first == 'e' || first == 'b' || first == 'x')) {
      return {Kind::literal, end_of_quoted(at + 1, first == 'e')};
    }
    if (first == 'u' && has_at(at + 1, "&'")) return {Kind::literal, end_of_quoted(at + 2, false)};
    if (is_digit(first) || (first == '.' && is_digit(second))) {
      return {Kind::literal, end_of_number(at + 1)};
    }
    if (!is_sql_letter(first)) return {Kind::sign, at + 1};
    return {Kind::word,
            end_of_run(at, [](char each) { return is_sql_letter(each) || each == '$'; })};
  }

  [[nodiscard]] bool is_whole_from(std::size_t at, bool always_escapes) const {
    SqlLexer other = *this;
    other.may_escape_ = false;
    other.always_escapes_ = always_escapes;
    while (at < text_.size()) at = other.scan(at).end;
    return at != kOpen;
  }

  // These two are for the token that has just been read.

  // After a quote that the client failed to double, as in 'O'Brien', what it meant as strings
  // reads as words. The signs of that are a word that touches a string, and a quote left open.
  [[nodiscard]] bool may_be_misquoted(const SqlToken& token) const {
    if (token.kind == Kind::quoted_name) {
      return ends_open_ && (at_ == kOpen || token.text.find('\'') != std::string_view::npos);
    }
    return token.kind == Kind::literal && token.text.ends_with('\'') &&
           (ends_open_ || is_sql_letter(letter_at(at_)));
  }

  // With standard_conforming_strings off, a backslash escapes in any string. That matters if this
  // one then ends elsewhere, and the rest of the text can be read that way too.
  bool may_end_elsewhere(const SqlToken& token) {
    if (token.kind != Kind::literal || end_if_escaping_ == at_ || end_if_escaping_ == 0) {
      return false;
    }
    may_escape_ = false;
    return is_cut_ || is_whole_from(end_if_escaping_, true);
  }

  std::string_view text_;
  bool is_cut_;
  bool ends_open_ = false;  // a quote or a comment is never closed, though the text is whole
  std::size_t at_ = 0;
  bool may_escape_ = true;           // not yet known: whether a backslash does in a plain string
  bool always_escapes_ = false;      // it is taken to
  std::size_t end_if_escaping_ = 0;  // of the last token, if that is such a string
};

// A comment may hold a statement that was put aside. One apostrophe is only a part of its prose.
void append_masked_comment(std::string& out, std::string_view comment, bool is_cut) {
  const std::size_t first = comment.find_first_of("'$");
  const std::size_t last = comment.find_last_of("'$");
  if (first == std::string_view::npos || (first == last && !is_cut)) {
    out += comment;
    return;
  }
  // Comments nest, so the part that goes must not take the start or the end of an inner one along.
  const bool nests = comment.starts_with("/*") && comment.find("/*", 2) != std::string_view::npos;
  if (nests) {
    out += "/* ? */";
    return;
  }
  out.append(comment.substr(0, first)).append("?");
  if (!is_cut) out += comment.substr(last + 1);
}

struct ShapePiece {
  std::string text;
  bool follows_space = false;
};

// Builds a shape from the tokens that count.
class Shape {
 public:
  void add(const SqlToken& token) {
    using Kind = SqlToken::Kind;
    if (token.kind == Kind::space || token.kind == Kind::comment) {
      follows_space_ = !pieces_.empty();
      return;
    }
    const bool is_value = token.kind == Kind::literal || token.kind == Kind::parameter;
    ShapePiece piece{std::string(is_value ? "?" : token.text),
                     std::exchange(follows_space_, false)};
    if (token.kind == Kind::word)
      std::ranges::transform(piece.text, piece.text.begin(), lowered_ascii);
    if (piece.text == "?" && ends_with_minus_sign()) {
      piece.follows_space = pieces_.back().follows_space;
      pieces_.pop_back();
    }
    if ((piece.text == ")" || piece.text == "]") && fold_list()) return;
    pieces_.push_back(std::move(piece));
  }

  std::string text(bool is_cut) && {
    if (is_cut) fold_list();
    while (last(0) == ";" || (is_cut && last(0) == ",")) pieces_.pop_back();
    std::string shape;
    for (const ShapePiece& piece : pieces_)
      shape.append(piece.follows_space ? " " : "") += piece.text;
    return shape;
  }

 private:
  // Counted from the end; empty before the first.
  [[nodiscard]] std::string_view last(std::size_t back) const {
    return back < pieces_.size() ? pieces_[pieces_.size() - 1 - back].text : std::string_view();
  }

  [[nodiscard]] bool ends_with_minus_sign() const {
    return last(0) == "-" && last(1).size() == 1 &&
           std::string_view("([,=<>").find(last(1)) != std::string_view::npos;
  }

  // If the pieces end with an open list of values after IN, VALUES or ARRAY, makes one piece of it.
  // A later row of VALUES goes altogether.
  bool fold_list() {
    const auto is_item = [](std::string_view piece) {
      return piece == "?" || piece == "," || piece == "null" || piece == "true" ||
             piece == "false" || piece == "default";
    };
    std::size_t items = 0;
    while (is_item(last(items))) ++items;
    if (last(items) != "(" && last(items) != "[") return false;
    const std::string_view before = last(items + 1);
    const bool is_later_row = before == "," && last(items + 2) == "(...)";
    if (!is_later_row && before != "in" && before != "values" && before != "array") return false;
    pieces_.resize(pieces_.size() - items - (is_later_row ? 2 : 0));
    if (!is_later_row) pieces_.back().text = last(0) == "(" ? "(...)" : "[...]";
    return true;
  }

  std::vector<ShapePiece> pieces_;
  bool follows_space_ = false;
};

}  // namespace

std::string masked_sql(std::string_view text, bool is_cut) {
  std::string masked;
  masked.reserve(text.size());
  SqlLexer lexer(text, is_cut);
  while (const auto token = lexer.next()) {
    if (token->kind == SqlToken::Kind::comment) {
      append_masked_comment(masked, token->text, is_cut && token->text.end() == text.end());
    } else {
      masked += token->kind == SqlToken::Kind::literal ? "?" : token->text;
    }
  }
  return masked;
}

std::string sql_shape(std::string_view text, bool is_cut) {
  Shape shape;
  SqlLexer lexer(text, is_cut);
  while (const auto token = lexer.next()) shape.add(*token);
  return std::move(shape).text(is_cut);
}

}  // namespace proctap
