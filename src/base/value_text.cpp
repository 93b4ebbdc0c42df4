#include "base/value_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>

#include "base/utf8.h"

namespace proctap {
namespace {

constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const Utf8Step step = next_utf8(text);
    if (!step.valid) return false;
    text.remove_prefix(step.size);
  }
  return true;
}

std::string valid_utf8(std::string_view text) {
  if (is_utf8(text)) return std::string(text);
  std::string valid;
  while (!text.empty()) {
    const Utf8Step step = next_utf8(text);
    valid += step.valid ? text.substr(0, step.size) : kReplacementCharacter;
    text.remove_prefix(step.size);
  }
  return valid;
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

char* put_real(char* at, double value) {
  char* const end = std::to_chars(at, at + kRealRoom, value).ptr;
  const bool like_integer = std::string_view(at, end).find_first_of(".e") == std::string_view::npos;
  return like_integer && std::isfinite(value) ? std::copy_n(".0", 2, end) : end;
}

char* put_base64(char* at, std::string_view bytes) {
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::size_t left = bytes.size() - first;
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      group = group << 8U | (i < left ? static_cast<unsigned char>(bytes[first + i]) : 0U);
    }
    for (std::size_t i = 0; i < 4; ++i) {
      *at++ = i <= left ? kBase64[group >> (18 - 6 * i) & 0x3FU] : '=';
    }
  }
  return at;
}

std::optional<std::string> parse_base64(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes;
  std::size_t group = 0;
  unsigned bits = 0;
  for (const char letter : text) {
    const std::size_t digit = kBase64.find(letter);
    if (digit == std::string_view::npos) return std::nullopt;
    group = group << 6U | digit;
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(group >> bits);
  }
  return bytes;
}

}  // namespace proctap
