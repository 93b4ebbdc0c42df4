#include "base/duration_text.h"

#include <fmt/core.h>

#include "base/clock.h"

namespace proctap {

std::string three_digits(double value) {
  const int decimals = value < 9.995 ? 2 : static_cast<int>(value < 99.95);
  return fmt::format("{:.{}f}", value, decimals);
}

std::string duration_text(std::uint64_t nanoseconds) {
  const std::uint64_t seconds = nanoseconds / kSecond;
  const std::uint64_t minutes = seconds / 60;
  const std::uint64_t hours = minutes / 60;
  if (hours >= 24) return fmt::format("{}d{:02}h", hours / 24, hours % 24);
  if (hours > 0) return fmt::format("{}h{:02}m", hours, minutes % 60);
  if (minutes > 0) return fmt::format("{}m{:02}s", minutes, seconds % 60);
  if (nanoseconds < 1000) return fmt::format("{}ns", nanoseconds);
  double value = static_cast<double>(nanoseconds) / 1000;
  for (const char* const unit : {"us", "ms"}) {
    if (value < 999.5) return three_digits(value) + unit;
    value /= 1000;
  }
  return three_digits(value) + "s";
}

}  // namespace proctap
