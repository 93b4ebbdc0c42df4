#include "output/scalars.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <ctime>

#include "base/utf8.h"

namespace proctap::output {

void append_address(Buffer& out, std::uint64_t address) {
  constexpr std::size_t kDigits = 16;
  char* const at = (out << "0x").room(kDigits);
  out.commit(std::to_chars(at, at + kDigits, address, 16).ptr);
}

void append_real(Buffer& out, double value) {
  constexpr std::size_t kLongest = 32;
  char* const at = out.room(kLongest);
  char* const end = std::to_chars(at, at + kLongest, value).ptr;
  out.commit(end);
  const bool like_integer = std::string_view(at, end).find_first_of(".e") == std::string_view::npos;
  if (like_integer && std::isfinite(value)) out << ".0";
}

void append_base64(Buffer& out, std::string_view bytes) {
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  char* at = out.room((bytes.size() + 2) / 3 * 4);
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::size_t left = bytes.size() - first;
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      group = group << 8U | (i < left ? static_cast<unsigned char>(bytes[first + i]) : 0U);
    }
    for (std::size_t i = 0; i < 4; ++i) {
      *at++ = i <= left ? kAlphabet[group >> (18 - 6 * i) & 0x3FU] : '=';
    }
  }
  out.commit(at);
}

std::string rfc3339(std::int64_t unix_ns) {
  const Moment moment(unix_ns);
  const std::time_t second = moment.second;
  std::tm utc{};
  ::gmtime_r(&second, &utc);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z", utc.tm_year + 1900,
                     utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                     moment.nanosecond);
}

std::string_view without_cut_character(std::string_view text) {
  for (std::size_t kept = 1; kept <= 3 && kept <= text.size(); ++kept) {
    const std::string_view tail = text.substr(text.size() - kept);
    const auto lead = static_cast<unsigned char>(tail.front());
    if (lead < 0xC2 || lead > 0xF4) continue;
    const Utf8Step step = next_utf8(tail);
    if (!step.valid && step.size == kept) return text.substr(0, text.size() - kept);
  }
  return text;
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const Utf8Step step = next_utf8(text);
    valid += step.valid ? text.substr(0, step.size) : kReplacementCharacter;
    text.remove_prefix(step.size);
  }
  return valid;
}

}  // namespace proctap::output
