// Writing a JSON document of any size, piece by piece.
#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/render/destination.h"

namespace proctap::report {

// Appends `text` in quotes, with every byte outside printable ASCII escaped.
void append_quoted(std::string& out, std::string_view text);

// The output is ASCII, so it is safe on a terminal.
class JsonWriter {
 public:
  // `script` also escapes "<", so that the text cannot end or confuse an HTML script element.
  enum class Setting : std::uint8_t { alone, script };

  explicit JsonWriter(Destination& out, Setting setting = Setting::alone)
      : out_(out), setting_(setting) {}

  JsonWriter& open_object() { return open('{', '}'); }
  JsonWriter& open_array() { return open('[', ']'); }
  JsonWriter& close();
  JsonWriter& key(std::string_view name);

  // Starts the next member or element on a line of its own.
  JsonWriter& line() {
    new_line_ = true;
    return *this;
  }

  // `text` must be valid JSON.
  JsonWriter& raw(std::string_view text);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(double number);  // a finite one
  template <std::integral T>
  JsonWriter& value(T number) {
    if constexpr (std::same_as<T, bool>) {
      return raw(number ? "true" : "false");
    } else {
      const fmt::format_int digits(number);
      return raw({digits.data(), digits.size()});
    }
  }
  template <typename T>
  JsonWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : raw("null");
  }
  template <typename T>
  JsonWriter& value(const std::vector<T>& items) {
    open_array();
    for (const T& item : items) value(item);
    return close();
  }

  template <typename T>
  JsonWriter& field(std::string_view name, const T& content) {
    return key(name).value(content);
  }

 private:
  JsonWriter& open(char opener, char closer);
  void separate();

  Destination& out_;
  Setting setting_;
  std::string closers_;
  std::string quoted_;
  bool needs_comma_ = false;
  bool new_line_ = false;
};

}  // namespace proctap::report
