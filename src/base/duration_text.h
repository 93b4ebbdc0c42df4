// Durations as people read them.
#pragma once

#include <cstdint>
#include <string>

namespace proctap {

// Three significant digits below a minute, and two units from there on: "850ns", "12.3ms",
// "1m30s", "3d02h". durationText() in report/render/page/text.js must spell them the same way.
std::string duration_text(std::uint64_t nanoseconds);

// `value`, from 1 to 999, with three significant digits: "1.50", "12.3", "999".
std::string three_digits(double value);

}  // namespace proctap
