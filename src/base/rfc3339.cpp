#include "base/rfc3339.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

namespace proctap {
namespace {

// Consumes ".123", if `text` starts so, and returns it in nanoseconds.
std::int64_t take_fraction(std::string_view& text) {
  if (!text.starts_with('.')) return 0;
  std::int64_t fraction = 0;
  std::int64_t unit = SplitTime::kPerSecond;
  for (text.remove_prefix(1); !text.empty() && text[0] >= '0' && text[0] <= '9';) {
    unit /= 10;
    fraction += (text[0] - '0') * unit;
    text.remove_prefix(1);
  }
  return fraction;
}

}  // namespace

std::string rfc3339(std::int64_t unix_ns) {
  const SplitTime time(unix_ns);
  const std::time_t second = time.second;
  std::tm utc{};
  ::gmtime_r(&second, &utc);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z", utc.tm_year + 1900,
                     utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                     time.nanosecond);
}

std::optional<std::int64_t> parse_rfc3339(std::string_view text) {
  std::string terminated(text);
  std::ranges::replace(terminated, ' ', 'T');  // RFC 3339 allows either
  std::tm parts{};
  const char* after_seconds = ::strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (after_seconds == nullptr || parts.tm_year < 70 || parts.tm_year > 200) return std::nullopt;
  std::string_view rest = after_seconds;
  const std::int64_t fraction = take_fraction(rest);
  std::tm zone{};
  const char* end = ::strptime(rest.data(), "%z", &zone);
  if (end == nullptr || *end != '\0') return std::nullopt;
  return (::timegm(&parts) - zone.tm_gmtoff) * SplitTime::kPerSecond + fraction;
}

}  // namespace proctap
