#include "output/format/json_values.h"

#include <bit>
#include <cmath>

#include "base/utf8.h"
#include "output/format/scalars.h"

namespace proctap::output {
namespace {

// JSON asks only for the first range. A terminal obeys the second, and some readers break lines at
// U+0085 and the last two.
bool needs_escape(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029;
}

void append_escape(Buffer& out, char32_t code) {
  constexpr std::string_view kNamed = "\"\\\b\f\n\r\t";
  constexpr std::string_view kNames = "\"\\bfnrt";
  constexpr std::string_view kHex = "0123456789abcdef";
  const std::size_t named = code < 0x80 ? kNamed.find(static_cast<char>(code)) : kNamed.size();
  if (named < kNamed.size()) {
    out << '\\' << kNames[named];
    return;
  }
  out << "\\u";
  for (const unsigned shift : {12U, 8U, 4U, 0U}) out << kHex[code >> shift & 0xFU];
}

void append_quoted_base64(Buffer& out, std::string_view bytes) {
  append_base64(out << '"', bytes);
  out << '"';
}

Buffer& begin_member(Buffer& members, std::string_view name) {
  if (!members.empty()) members << ',';
  append_quoted(members, name);
  return members << ':';
}

}  // namespace

bool append_escaped(Buffer& out, std::string_view text) {
  bool valid = true;
  while (!text.empty()) {
    const Utf8Step step = next_utf8(text);
    if (!step.valid) {
      valid = false;
      out << kReplacementCharacter;
    } else if (step.code < 0x80 || needs_escape(step.code)) {
      append_escape(out, step.code);
    } else {
      out << text.substr(0, step.size);
    }
    text.remove_prefix(step.size);
    char* const at = out.room(text.size());
    const std::size_t plain = copy_plain(at, text);
    out.commit(at + plain);
    text.remove_prefix(plain);
  }
  out << '"';
  return valid;
}

void JsonValues::argument(Buffer& out, std::string_view field, ArgType type, const Value& value) {
  if (value.state != ValueState::whole && value.state != ValueState::truncated) {
    missing(out, field, value.state);
    return;
  }
  switch (type) {
    case ArgType::str: text(out, field, {value.text, value.state}); break;
    case ArgType::integer: out << static_cast<std::int64_t>(value.bits); break;
    case ArgType::unsigned_integer: out << value.bits; break;
    case ArgType::boolean: out << (value.bits != 0 ? "true" : "false"); break;
    case ArgType::pointer:
      append_address(out << '"', value.bits);
      out << '"';
      break;
    case ArgType::real:
      if (const auto real = std::bit_cast<double>(value.bits); std::isfinite(real)) {
        append_real(out, real);
      } else {
        missing(out, field, ValueState::unsupported);
      }
      break;
    case ArgType::bytes:
      append_quoted_base64(out, value.text);
      if (value.state == ValueState::truncated) flag(field, "truncated");
      break;
  }
}

void JsonValues::argv(Buffer& out, const Argv& argv) {
  const bool cut = argv.state == ValueState::truncated;
  if (argv.state != ValueState::whole && !cut) {
    missing(out, "argv", argv.state);
    return;
  }
  bool valid = true;
  out << '[';
  for (const std::string_view& word : argv.words) {
    const bool last = &word == &argv.words.back();
    if (!append_quoted(out, cut && last ? without_cut_character(word) : word)) valid = false;
    if (!last) out << ',';
  }
  out << ']';
  if (cut) {
    flag("argv", "truncated");
  } else if (argv.redacted || !valid) {
    flag("argv", argv.redacted ? "redacted" : "invalid_utf8");
  }
  if (valid) return;
  begin_member(raw_, "argv");
  for (const std::string_view& word : argv.words) {
    append_quoted_base64(raw_ << (&word == argv.words.data() ? '[' : ','), word);
  }
  raw_ << ']';
}

void JsonValues::missing(Buffer& out, std::string_view field, ValueState state) {
  out << "null";
  if (state == ValueState::unreadable) flag(field, "unreadable");
  if (state == ValueState::unsupported) flag(field, "unsupported");
}

void JsonValues::flag(std::string_view field, std::string_view reason) {
  begin_member(partial_, field) << '"' << reason << '"';
}

void JsonValues::imperfect_text(Buffer& out, std::string_view field, Text value) {
  if (value.state != ValueState::truncated) {
    missing(out, field, value.state);
    return;
  }
  flag(field, "truncated");
  if (!append_quoted(out, without_cut_character(value.text))) keep_raw(field, value.text);
}

void JsonValues::keep_raw(std::string_view field, std::string_view bytes) {
  append_quoted_base64(begin_member(raw_, field), bytes);
}

void JsonValues::append_flaws(Buffer& out) {
  out << R"(,"partial":{)" << partial_.view() << '}';
  if (!raw_.empty()) out << R"(,"raw":{)" << raw_.view() << '}';
  partial_.shrink_to(0);
  raw_.shrink_to(0);
}

}  // namespace proctap::output
