#include "report/render/json_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

namespace proctap::report {
namespace {

constexpr auto kNeedsNoEscape = [] {
  std::array<bool, 256> plain{};
  for (std::size_t c = ' '; c <= '~'; ++c) plain.at(c) = c != '"' && c != '\\';
  return plain;
}();

bool needs_no_escape(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return kNeedsNoEscape.at(c); });
}

}  // namespace

void append_quoted(std::string& out, std::string_view text) {
  if (needs_no_escape(text)) {
    out.append(1, '"').append(text).append(1, '"');
  } else {
    out += nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
}

void JsonWriter::separate() {
  if (std::exchange(needs_comma_, true)) out_.write(",");
  if (std::exchange(new_line_, false)) out_.write("\n");
}

JsonWriter& JsonWriter::raw(std::string_view text) {
  separate();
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
  if (setting_ == Setting::alone && needs_no_escape(text)) {
    separate();
    out_.write("\"");
    out_.write(text);
    out_.write("\"");
    return *this;
  }
  quoted_.clear();
  append_quoted(quoted_, text);
  return raw(quoted_);
}

JsonWriter& JsonWriter::value(double number) { return raw(fmt::format("{}", number)); }

}  // namespace proctap::report
