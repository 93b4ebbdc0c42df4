// The line is copied, with NULs behind it, and its strings are unescaped in that copy. No token
// holds a NUL, so nothing here checks for the end of the text before it reads. Each function that
// reads returns where it ended, or null after a fault.
#include "report/read/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "base/identifier.h"
#include "base/utf8.h"

namespace proctap::report {
namespace {

constexpr std::size_t kNulsBehind = 4;  // the digits of a \u are read at once
constexpr int kLongInteger = 19;        // digits; one with fewer fits in 64 bits

char* skip_space(char* at) {
  if (*at > ' ') [[likely]]
    return at;
  while (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n') ++at;
  return at;
}

// The next quote, backslash, control character or byte outside ASCII. Lines are alike, so the
// processor foresees these branches. Testing 8 or 16 bytes at once makes it wait for each length,
// and takes twice as long.
[[gnu::always_inline]] inline char* skip_plain(char* at) {
  static constexpr auto kIsPlain = [] {
    std::array<bool, 256> plain{};
    for (std::size_t c = ' '; c < 0x80; ++c) plain.at(c) = c != '"' && c != '\\';
    return plain;
  }();
  for (constexpr int kUnrolled = 8;; at += kUnrolled) {
    for (int i = 0; i < kUnrolled; ++i) {
      if (!kIsPlain.at(static_cast<unsigned char>(at[i]))) return at + i;
    }
  }
}

char* put_utf8(char* to, char32_t code) {
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  *to++ = static_cast<char>(more == 0 ? code : 0xFF80U >> more | code >> 6 * more);
  for (unsigned left = more; left-- > 0;) {
    *to++ = static_cast<char>(0x80U | (code >> 6 * left & 0x3FU));
  }
  return to;
}

}  // namespace

// Lays the values of one line out in document order.
class JsonBuilder {
 public:
  JsonBuilder(std::vector<Json>& values, std::size_t root, char* text, std::size_t size)
      : values_(values),
        limit_(root + kMaxValues),
        next_(values.data() + root),
        full_(values.data() + std::min(values.size(), limit_)),
        begin_(text),
        end_(text + size) {}

  // False after a fault.
  bool read() {
    char* at = *begin_ == '\xef' ? word(begin_, "\xef\xbb\xbf") : begin_;
    if (at != nullptr) at = value(skip_space(at), {});
    if (at == nullptr) return false;
    at = skip_space(at);
    return at == end_ || misplaced(at) != nullptr;
  }

  [[nodiscard]] std::size_t used() const { return next_ - values_.data(); }
  JsonFault fault() && { return std::move(fault_); }

 private:
  using Kind = Json::Kind;

  [[gnu::always_inline]] char* value(char* at, std::string_view key) {
    if (next_ == full_ && !make_room()) [[unlikely]]
      return one_too_many(at);
    Json& made = *next_++;
    made.key_ = key;
    if (*at == '{') return container<Kind::object>(at, made);
    if (*at == '[') return container<Kind::array>(at, made);
    return scalar(at, made);
  }

  template <Kind kKind>
  char* container(char* at, Json& made) {
    constexpr char kCloser = kKind == Kind::object ? '}' : ']';
    if (depth_++ == kMaxNesting) return too_deep();
    made.set(kKind);
    const std::ptrdiff_t position = &made - values_.data();
    at = skip_space(at + 1);
    for (bool more = *at != kCloser; more;) {
      std::string_view key;
      if constexpr (kKind == Kind::object) {
        if (*at != '"') return misplaced(at);
        at = string(at, key);
        if (at == nullptr) return nullptr;
        if (*at != ':') [[unlikely]] {
          at = skip_space(at);
          if (*at != ':') return misplaced(at);
        }
        at = skip_space(at + 1);
      }
      at = value(at, key);
      if (at == nullptr) return nullptr;
      if (*at != ',') at = skip_space(at);
      more = *at == ',';
      if (more) at = skip_space(at + 1);
    }
    if (*at != kCloser) return misplaced(at);
    --depth_;
    Json& whole = values_[position];
    whole.extent_ = static_cast<std::uint32_t>(next_ - &whole);
    return at + 1;
  }

  [[gnu::always_inline]] char* scalar(char* at, Json& made) {
    if (*at == '"') {
      std::string_view text;
      at = string(at, text);
      made.set(Kind::string, 0, text);
      return at;
    }
    if (is_digit(*at) || *at == '-') return number(at, made);
    made.set(*at == 'n' ? Kind::null : Kind::boolean, *at == 't' ? 1 : 0);
    switch (*at) {
      case 'n': return word(at, "null");
      case 't': return word(at, "true");
      case 'f': return word(at, "false");
      default: return fail(at);
    }
  }

  char* word(char* at, std::string_view spelling) {
    for (const char wanted : spelling) {
      if (*at != wanted) return fail(at);
      ++at;
    }
    return at;
  }

  [[gnu::always_inline]] char* number(char* const first, Json& made) {
    const bool has_sign = *first == '-';
    char* const digits = first + (has_sign ? 1 : 0);
    char* at = digits;
    std::uint64_t size = 0;
    if (*at == '0') {
      ++at;
    } else {
      for (; is_digit(*at); ++at) size = size * 10 + static_cast<unsigned>(*at - '0');
      if (at == digits) return fail(at);
    }
    if (*at == '.' || *at == 'e' || *at == 'E') return real(first, at, made);
    if (at - digits >= kLongInteger) [[unlikely]] {
      const std::string_view most = has_sign ? "9223372036854775808" : "18446744073709551615";
      const std::string_view written(digits, at);
      if (std::pair(written.size(), written) > std::pair(most.size(), most))
        return real(first, at, made);
    }
    made.set(has_sign && size != 0 ? Kind::negative : Kind::natural, has_sign ? -size : size);
    return at;
  }

  // `at` is behind the digits of its whole part.
  [[gnu::noinline]] char* real(const char* first, char* at, Json& made) {
    const auto skip_digits = [&] {
      const char* const from = at;
      while (is_digit(*at)) ++at;
      return at != from;
    };
    if (*at == '.') {
      ++at;
      if (!skip_digits()) return fail(at);
    }
    if (*at == 'e' || *at == 'E') {
      at += at[1] == '+' || at[1] == '-' ? 2 : 1;
      if (!skip_digits()) return fail(at);
    }
    const double value = std::strtod(first, nullptr);
    if (!std::isfinite(value)) return fail(at - 1);
    const std::string_view written(first, at);
    // Tools that hold numbers as doubles, such as jq 1.6, write large integers as 1e+17.
    if (value >= 0 && value < 0x1p63 && std::floor(value) == value) {
      // No field of the line itself is a float, so such a tool has been at work.
      has_rewritten_integers_ = has_rewritten_integers_ || depth_ == 1;
      made.set(Kind::natural, static_cast<std::uint64_t>(value),
               has_rewritten_integers_ ? "" : written);
    } else {
      made.set(Kind::real, std::bit_cast<std::uint64_t>(value), written);
    }
    return at;
  }

  [[gnu::always_inline]] char* string(char* quote, std::string_view& text) {
    char* const first = quote + 1;
    char* at = skip_plain(first);
    char* last = at;
    if (*at != '"') [[unlikely]] {
      std::tie(at, last) = unescape(at);
      if (at == nullptr) return nullptr;
    }
    text = {first, last};
    return at + 1;
  }

  // The rest of a string. Returns its closing quote, and the end of its text, which is never later.
  [[gnu::noinline]] std::pair<char*, char*> unescape(char* at) {
    char* to = at;
    while (*at != '"') {
      if (*at == '\\') {
        at = escape(at + 1, to);
        if (at == nullptr) return {};
        continue;
      }
      const auto lead = static_cast<unsigned char>(*at);
      if (lead < ' ') return {fail(at), nullptr};
      const Utf8Step step = next_utf8({at, end_});
      if (!step.valid) return {fail(lead < 0xC2 || lead > 0xF4 ? at : at + step.size), nullptr};
      char* const from = std::exchange(at, skip_plain(at + step.size));
      to = to == from ? at : std::copy(from, at, to);
    }
    return {at, to};
  }

  // `at` is behind the backslash.
  char* escape(char* at, char*& to) {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    if (*at != 'u') {
      const std::size_t known = kLetters.find(*at);
      if (known == std::string_view::npos) return fail(at);
      *to++ = kMeanings[known];
      return at + 1;
    }
    constexpr char32_t kHigh = 0xD800, kLow = 0xDC00, kHalf = 0x3FF;  // surrogates
    char32_t code = 0;
    at = code_unit(at + 1, code);
    if (at == nullptr) return nullptr;
    if ((code & ~kHalf) == kLow) return fail(at - 1);
    if ((code & ~kHalf) == kHigh) {
      char32_t low = 0;
      at = word(at, "\\u");
      if (at != nullptr) at = code_unit(at, low);
      if (at == nullptr) return nullptr;
      if ((low & ~kHalf) != kLow) return fail(at - 1);
      code = 0x10000 + ((code & kHalf) << 10U | (low & kHalf));
    }
    to = put_utf8(to, code);
    return at;
  }

  char* code_unit(char* at, char32_t& code) {
    constexpr int kDigits = 4;
    std::uint16_t unit = 0;
    const char* const end = std::from_chars(at, at + kDigits, unit, 16).ptr;
    code = unit;
    return end == at + kDigits ? at + kDigits : fail(end);
  }

  [[gnu::cold]] bool make_room() {
    const std::size_t before = used();
    if (before == limit_) return false;
    values_.resize(std::clamp<std::size_t>(2 * before, 64, limit_));
    next_ = &values_[before];
    full_ = values_.data() + values_.size();
    return true;
  }

  [[gnu::cold]] char* one_too_many(char* at) {
    if (*at == '{' || *at == '[') {
      if (depth_ == kMaxNesting) return too_deep();
    } else if (Json spare; scalar(at, spare) == nullptr) {
      return nullptr;
    }
    fault_ = {fmt::format("it holds more than {} values", kMaxValues)};
    return nullptr;
  }

  [[gnu::cold]] char* too_deep() {
    fault_ = {fmt::format("it is nested more than {} deep", kMaxNesting)};
    return nullptr;
  }

  // A token that may not come here is blamed where it ends.
  [[gnu::cold]] char* misplaced(char* at) {
    Json spare;
    const char* const end = scalar(at, spare);
    return end != nullptr ? fail(end - 1) : nullptr;
  }

  [[gnu::cold]] char* fail(const char* at) {
    fault_ = at == end_
                 ? JsonFault{"its JSON stops short", true}
                 : JsonFault{fmt::format("it is not valid JSON at column {}", at - begin_ + 1)};
    return nullptr;
  }

  std::vector<Json>& values_;  // it only grows, and what lies past `next_` is stale
  std::size_t limit_;
  Json *next_, *full_;
  char *begin_, *end_;
  std::size_t depth_ = 0;
  bool has_rewritten_integers_ = false;
  JsonFault fault_;
};

std::string Json::display() const {
  switch (kind_) {
    case Kind::null: return "null";
    case Kind::boolean: return bits_ != 0 ? "true" : "false";
    case Kind::natural: return std::to_string(bits_);
    case Kind::negative: return std::to_string(static_cast<std::int64_t>(bits_));
    case Kind::array: return "[...]";
    case Kind::object: return "{...}";
    default: return std::string(text_);
  }
}

void JsonParser::begin(std::size_t lines, std::size_t bytes) {
  values_used_ = text_used_ = 0;
  if (const std::size_t room = bytes + lines * kNulsBehind; text_.size() < room) text_.resize(room);
}

std::optional<JsonFault> JsonParser::add(std::string_view line) {
  char* const text = text_.data() + text_used_;
  text_used_ += line.size() + kNulsBehind;
  std::fill_n(std::ranges::copy(line, text).out, kNulsBehind, '\0');
  JsonBuilder builder(values_, values_used_, text, line.size());
  if (builder.read()) {
    values_used_ = builder.used();
    return std::nullopt;
  }
  if (const std::size_t at = line.find('\0'); at != std::string_view::npos) {
    return JsonFault{fmt::format("it has a NUL byte at column {}", at + 1)};
  }
  return std::move(builder).fault();
}

}  // namespace proctap::report
