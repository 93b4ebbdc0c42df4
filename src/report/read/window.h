// From the bounds in time that a user gave to two instants.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "proctap/error.h"
#include "report/read/filter.h"
#include "report/read/inputs.h"

namespace proctap::report {

// Nanoseconds since 1970. Both ends belong to it.
struct Window {
  std::int64_t since = std::numeric_limits<std::int64_t>::min();
  std::int64_t until = std::numeric_limits<std::int64_t>::max();

  [[nodiscard]] bool holds(std::int64_t time) const { return overlaps(time, time); }
  [[nodiscard]] bool overlaps(std::int64_t begin, std::int64_t end) const {
    return begin <= until && end >= since;
  }
};

// A bound that is no instant needs the times of the recording's first and last events. The inputs
// are then read once ahead, and a pipe among them is replaced with a temporary copy.
Result<Window> window_of(const Filter& filter, std::vector<Input>& inputs);

// The same, given those two times.
Result<Window> window_of(const Filter& filter, Window recorded);

// "2026-12-25", "2026-12-25 08:44", "08:44:06.5" and so on: local time, unless a zone follows. A
// time without a date takes only the zone "Z". None if `text` has none of these forms.
std::optional<TimeBound> parse_date_or_clock(std::string_view text);

}  // namespace proctap::report
