// Numbers, times and bytes as every format writes them.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "base/signal_name.h"
#include "output/buffer.h"
#include "output/words.h"

namespace proctap::output {

// A `uid` that no user can have: the real one is not known.
inline constexpr std::uint32_t kUnknownUid = std::numeric_limits<std::uint32_t>::max();

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

template <std::integral Integer>
requires(sizeof(Integer) > 1) Buffer& operator<<(Buffer& out, Integer value) {
  char* at = out.room(1 + kDecimalRoom);
  auto magnitude = static_cast<std::uint64_t>(value);
  if constexpr (std::signed_integral<Integer>) {
    if (value < 0) {
      *at++ = '-';
      magnitude = 0 - magnitude;
    }
  }
  out.commit(put_decimal(at, magnitude));
  return out;
}

// "0x" and lower-case digits.
void append_address(Buffer& out, std::uint64_t address);

// The fewest digits that read back as `value`; a finite one always has a point or an exponent.
void append_real(Buffer& out, double value);

void append_base64(Buffer& out, std::string_view bytes);

// A moment split at the second, rounding down.
struct Moment {
  explicit Moment(std::int64_t unix_ns)
      : second(unix_ns / kPerSecond - (unix_ns % kPerSecond < 0 ? 1 : 0)),
        nanosecond(static_cast<std::uint32_t>((unix_ns % kPerSecond + kPerSecond) % kPerSecond)) {}

  static constexpr std::int64_t kPerSecond = 1'000'000'000;
  std::int64_t second;
  std::uint32_t nanosecond;
};

// "2026-12-25T05:00:01.123456789Z"
std::string rfc3339(std::int64_t unix_ns);

// `text` without the incomplete UTF-8 sequence that cutting it may have left at its end.
std::string_view without_cut_character(std::string_view text);

// `text` with U+FFFD in place of what is not UTF-8.
std::string valid_utf8(std::string_view text);

}  // namespace proctap::output
