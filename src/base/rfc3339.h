// Times of day, as nanoseconds since 1970 and as RFC 3339 text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace proctap {

// A time split at the second, rounding down.
struct SplitTime {
  explicit SplitTime(std::int64_t unix_ns)
      : second(unix_ns / kPerSecond - (unix_ns % kPerSecond < 0 ? 1 : 0)),
        nanosecond(static_cast<std::uint32_t>((unix_ns % kPerSecond + kPerSecond) % kPerSecond)) {}

  static constexpr std::int64_t kPerSecond = 1'000'000'000;
  std::int64_t second;
  std::uint32_t nanosecond;
};

// "2026-12-25T05:00:01.123456789Z"
std::string rfc3339(std::int64_t unix_ns);

// Accepts any offset and any number of decimals, in the years 1970 to 2100.
std::optional<std::int64_t> parse_rfc3339(std::string_view text);

}  // namespace proctap
