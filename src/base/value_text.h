// A target's values as text, spelled the same way in events and in reports.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace proctap {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

bool is_utf8(std::string_view text);

// `text` with U+FFFD in place of what is not UTF-8.
std::string valid_utf8(std::string_view text);

// `text` without the incomplete UTF-8 sequence that cutting it may have left at its end.
std::string_view without_cut_character(std::string_view text);

// The put_ functions write at `at`, which must have the room given, and return the new end.

// The fewest digits that read back as `value`; a finite one always has a point or an exponent.
inline constexpr std::size_t kRealRoom = 32;
char* put_real(char* at, double value);

constexpr std::size_t base64_room(std::string_view bytes) { return (bytes.size() + 2) / 3 * 4; }
char* put_base64(char* at, std::string_view bytes);

// None if `text` has a character that base64 does not use.
std::optional<std::string> parse_base64(std::string_view text);

}  // namespace proctap
