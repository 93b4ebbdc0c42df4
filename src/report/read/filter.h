// Which part of a recording is wanted. slice.h says what becomes of the lines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/where.h"

namespace proctap::report {

struct TimeBound {
  enum class Kind : std::uint8_t {
    instant,      // `ns` counts from 1970
    after_begin,  // from the recording's first event
    local_clock,  // from a local midnight, on the day that the recording covers
    utc_clock,
  };
  Kind kind = Kind::instant;
  std::int64_t ns = 0;
  std::string text{};  // the option and its value, for messages
};

// Both parts are globs.
struct NamePattern {
  std::string provider;  // or a function's module; empty: any
  std::string name;
  std::string text;  // as it was written
};

struct Filter {
  std::vector<std::int32_t> pids{};
  bool follow = false;
  std::vector<std::string> jobs{};
  std::optional<TimeBound> since{}, until{};
  std::optional<std::int64_t> last_ns{};  // up to `until`, or else the recording's last event
  std::vector<NamePattern> markers{};
  where::Expression where{};

  [[nodiscard]] bool limits_time() const { return since || until || last_ns; }
  // Whether it can leave out some of the hits of a marker, and not others.
  [[nodiscard]] bool splits_markers() const {
    return limits_time() || !pids.empty() || !jobs.empty() || !where.conditions.empty();
  }
  [[nodiscard]] bool is_empty() const { return !splits_markers() && markers.empty(); }
};

}  // namespace proctap::report
