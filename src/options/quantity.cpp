#include "options/quantity.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <span>
#include <string>

#include "base/clock.h"
#include "base/errors.h"
#include "base/text.h"

namespace proctap::options {
namespace {

using Wide = __uint128_t;

constexpr std::string_view kDigits = "0123456789";
constexpr Wide kTooLarge = Wide{1} << 64U;
constexpr Wide kLargestQuantity = std::numeric_limits<std::int64_t>::max();
constexpr std::size_t kFractionDigits = 18;

struct Unit {
  std::string_view names;  // lower case, separated by commas
  std::uint64_t scale;
};

constexpr std::array kSizeUnits{
    Unit{",b,byte,bytes", 1},         Unit{"k,kb,ki,kib", 1ULL << 10U},
    Unit{"m,mb,mi,mib", 1ULL << 20U}, Unit{"g,gb,gi,gib", 1ULL << 30U},
    Unit{"t,tb,ti,tib", 1ULL << 40U},
};

constexpr std::array kTimeUnits{
    Unit{"ns,nsec", 1},
    Unit{"us,usec,\u00b5s,\u03bcs", 1000},
    Unit{"ms,msec", kMillisecond},
    Unit{"s,sec,secs,second,seconds", kSecond},
    Unit{"m,min,mins,minute,minutes", 60 * kSecond},
    Unit{"h,hr,hour,hours", 3600 * kSecond},
    Unit{"d,day,days", 86400 * kSecond},
    Unit{"w,week,weeks", 604800 * kSecond},
};

bool is_among(std::string_view word, std::string_view names) {
  const auto pieces = split(names, ',');
  return std::ranges::find(pieces, lower_case(trim(word))) != pieces.end();
}

// Removes the first `size` bytes of `text`, or all of them, and returns them.
std::string_view take(std::string_view& text, std::size_t size) {
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(taken.size());
  return taken;
}

// Saturates at kTooLarge.
Wide value_of(std::string_view digits) {
  Wide value = 0;
  for (const char digit : digits) value = std::min(value * 10 + Wide(digit - '0'), kTooLarge);
  return value;
}

// Removes a decimal number and its unit from the front of `text`, and returns their product.
std::optional<Wide> take_quantity(std::string_view& text, std::span<const Unit> units) {
  const std::string_view whole = take(text, text.find_first_not_of(kDigits));
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = take(text, text.find_first_not_of(kDigits)).substr(0, kFractionDigits);
    if (fraction.empty()) return std::nullopt;
  }
  if (whole.empty() && fraction.empty()) return std::nullopt;
  const std::string_view name = take(text, text.find_first_of(kDigits));
  const auto unit =
      std::ranges::find_if(units, [&](const Unit& each) { return is_among(name, each.names); });
  if (unit == units.end()) return std::nullopt;
  Wide part = value_of(fraction) * unit->scale;
  for (std::size_t i = 0; i < fraction.size(); ++i) part /= 10;
  return value_of(whole) * unit->scale + part;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

Result<std::uint64_t> parse_number(std::string_view text, std::uint64_t most) {
  const std::string_view digits = trim(text);
  if (digits.empty() || digits.find_first_not_of(kDigits) != std::string_view::npos) {
    return usage_error(fmt::format("'{}' is not a whole number", text),
                       "write digits alone, with no sign or separator");
  }
  const Wide value = value_of(digits);
  if (value > most) {
    return usage_error(fmt::format("{} is too large", digits), fmt::format("the most is {}", most));
  }
  return static_cast<std::uint64_t>(value);
}

Result<std::uint64_t> parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const std::optional<Wide> bytes = take_quantity(rest, kSizeUnits);
  if (!bytes || !rest.empty()) {
    return usage_error(fmt::format("'{}' is not a size", text),
                       "write a number of bytes, or a size such as 64K, 8M or 1.5GiB");
  }
  if (*bytes > kLargestQuantity) {
    return usage_error(fmt::format("'{}' is too large", text), "a size must be under 2^63 bytes");
  }
  return static_cast<std::uint64_t>(*bytes);
}

Result<std::chrono::nanoseconds> parse_time(std::string_view text) {
  std::string_view rest = trim(text);
  if (rest == "0") return std::chrono::nanoseconds{0};
  if (!rest.empty() && rest.find_first_not_of("0123456789.") == std::string_view::npos) {
    return usage_error(fmt::format("'{}' has no unit of time", text),
                       fmt::format("write {0}s for seconds, {0}ms or {0}m", rest));
  }
  Wide total = 0;
  do {
    const std::optional<Wide> part = take_quantity(rest, kTimeUnits);
    if (!part) {
      return usage_error(fmt::format("'{}' is not a time", text),
                         "write a time such as 250us, 500ms, 10s, 5m, 1h30m or 7d");
    }
    total += *part;
    if (total > kLargestQuantity) {
      return usage_error(fmt::format("'{}' is too long", text), "a time must be under 292 years");
    }
  } while (!rest.empty());
  return std::chrono::nanoseconds{static_cast<std::int64_t>(total)};
}

Result<bool> parse_switch(std::string_view text) {
  if (is_among(text, "true,yes,on,1")) return true;
  if (is_among(text, "false,no,off,0")) return false;
  return usage_error(fmt::format("'{}' is neither true nor false", text), "write true or false");
}

}  // namespace proctap::options
