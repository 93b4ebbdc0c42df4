#include "report/read/json.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

namespace proctap::report {

// Receives nlohmann/json's SAX events and lays the values out in document order.
class JsonBuilder {
 public:
  JsonBuilder(std::vector<Json>& values, std::string& strings, std::size_t line_size)
      : values_(values), strings_(strings), line_size_(line_size) {
    values_.clear();
    strings_.clear();
    // Decoding never lengthens text, so the views into this buffer stay valid.
    strings_.reserve(line_size);
  }

  bool null() { return add(Json::Kind::null); }
  bool boolean(bool value) { return add(Json::Kind::boolean, value ? 1 : 0); }
  bool number_unsigned(std::uint64_t value) { return add(Json::Kind::natural, value); }
  bool number_integer(std::int64_t value) {
    return add(value < 0 ? Json::Kind::negative : Json::Kind::natural,
               static_cast<std::uint64_t>(value));
  }
  bool number_float(double value, const std::string& written) {
    // Tools that hold numbers as doubles, such as jq 1.6, write large integers as 1e+17.
    if (value >= 0 && value < 0x1p63 && std::floor(value) == value) {
      // No field of the line itself is a float, so such a tool has been at work.
      has_rewritten_integers_ = has_rewritten_integers_ || depth_ == 1;
      return add(Json::Kind::natural, static_cast<std::uint64_t>(value),
                 has_rewritten_integers_ ? "" : keep(written));
    }
    return add(Json::Kind::real, std::bit_cast<std::uint64_t>(value), keep(written));
  }
  bool string(const std::string& text) { return add(Json::Kind::string, 0, keep(text)); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool key(const std::string& text) {
    key_ = keep(text);
    return true;
  }
  bool start_object(std::size_t /*size*/) { return open(Json::Kind::object); }
  bool start_array(std::size_t /*size*/) { return open(Json::Kind::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) {
    fault_ = position > line_size_
                 ? JsonFault{"its JSON stops short", true}
                 : JsonFault{fmt::format("it is not valid JSON at column {}", position)};
    return false;
  }

  std::optional<JsonFault> fault() && { return std::move(fault_); }

 private:
  std::string_view keep(const std::string& text) {
    strings_ += text;
    return std::string_view(strings_).substr(strings_.size() - text.size());
  }

  bool add(Json::Kind kind, std::uint64_t bits = 0, std::string_view text = {}) {
    if (values_.size() == kMaxValues) {
      fault_ = JsonFault{fmt::format("it holds more than {} values", kMaxValues)};
      return false;
    }
    Json& value = values_.emplace_back();
    value.kind_ = kind;
    value.bits_ = bits;
    value.key_ = std::exchange(key_, {});
    value.text_ = text;
    return true;
  }

  bool open(Json::Kind kind) {
    if (depth_ == kMaxNesting) {
      fault_ = JsonFault{fmt::format("it is nested more than {} deep", kMaxNesting)};
      return false;
    }
    open_.at(depth_++) = values_.size();
    return add(kind);
  }

  bool close() {
    const std::size_t at = open_.at(--depth_);
    values_[at].extent_ = static_cast<std::uint32_t>(values_.size() - at);
    return true;
  }

  std::vector<Json>& values_;
  std::string& strings_;
  std::size_t line_size_;
  std::string_view key_;
  std::array<std::size_t, kMaxNesting> open_{};
  std::size_t depth_ = 0;
  bool has_rewritten_integers_ = false;
  std::optional<JsonFault> fault_;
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

const Json& Json::operator[](std::string_view key) const {
  static const Json absent;
  for (const Json& member : *this) {
    if (member.key_ == key) return member;
  }
  return absent;
}

std::optional<JsonFault> JsonParser::parse(std::string_view line) {
  // The library would take a NUL for the end of the text and ignore the rest.
  if (const std::size_t at = line.find('\0'); at != std::string_view::npos) {
    return JsonFault{fmt::format("it has a NUL byte at column {}", at + 1)};
  }
  JsonBuilder builder(values_, strings_, line.size());
  nlohmann::json::sax_parse(line.begin(), line.end(), &builder);
  return std::move(builder).fault();
}

}  // namespace proctap::report
