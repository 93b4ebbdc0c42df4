// JSON values, and the `partial` and `raw` entries that imperfect ones call for.
#pragma once

#include <string_view>

#include "output/format/buffer.h"
#include "output/format/wordwise.h"
#include "proctap/event.h"

namespace proctap::output {

// The part of append_quoted() from the first byte that is not plain.
bool append_escaped(Buffer& out, std::string_view text);

// Appends a JSON string. Returns false if `text` is not UTF-8 and U+FFFD had to stand in.
inline bool append_quoted(Buffer& out, std::string_view text) {
  char* at = out.room(text.size() + 2);
  *at++ = '"';
  const std::size_t plain = copy_plain(at, text);
  at += plain;
  if (plain == text.size()) [[likely]] {
    *at++ = '"';
    out.commit(at);
    return true;
  }
  out.commit(at);
  return append_escaped(out, text.substr(plain));
}

// Writes the values of one line at a time. `field` is a value's name in `partial` and `raw`.
class JsonValues {
 public:
  void text(Buffer& out, std::string_view field, Text value) {
    if (value.state != ValueState::whole) [[unlikely]] {
      imperfect_text(out, field, value);
    } else if (!append_quoted(out, value.text)) [[unlikely]] {
      flag(field, "invalid_utf8");
      keep_raw(field, value.text);
    }
  }
  void argument(Buffer& out, std::string_view field, ArgType type, const Value& value);
  void argv(Buffer& out, const Argv& argv);
  void missing(Buffer& out, std::string_view field, ValueState state);
  void flag(std::string_view field, std::string_view reason);

  [[nodiscard]] bool all_whole() const { return partial_.empty(); }

  void end_line(Buffer& out) {
    if (!all_whole()) [[unlikely]] {
      append_flaws(out);
    }
    out << "}\n";
  }

 private:
  void imperfect_text(Buffer& out, std::string_view field, Text value);
  void keep_raw(std::string_view field, std::string_view bytes);
  void append_flaws(Buffer& out);

  Buffer partial_, raw_;  // the members of these objects so far
};

}  // namespace proctap::output
