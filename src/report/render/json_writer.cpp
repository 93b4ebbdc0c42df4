#include "report/render/json_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

namespace proctap::report {

void append_quoted(std::string& out, std::string_view text) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, plain)) {
    out.append(1, '"').append(text).append(1, '"');
  } else {
    out += nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
}

JsonWriter& JsonWriter::raw(std::string_view text) {
  if (std::exchange(needs_comma_, true)) out_.write(",");
  if (std::exchange(new_line_, false)) out_.write("\n");
  if (setting_ == Setting::script) {
    for (std::size_t at = 0; (at = text.find('<')) != std::string_view::npos;) {
      out_.write(text.substr(0, at));
      out_.write("\\u003c");
      text.remove_prefix(at + 1);
    }
  }
  out_.write(text);
  return *this;
}

JsonWriter& JsonWriter::open(char opener, char closer) {
  raw({&opener, 1});
  closers_ += closer;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close() {
  out_.write({&closers_.back(), 1});
  closers_.pop_back();
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  out_.write(":");
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  quoted_.clear();
  append_quoted(quoted_, text);
  return raw(quoted_);
}

JsonWriter& JsonWriter::value(double number) { return raw(fmt::format("{}", number)); }

}  // namespace proctap::report
