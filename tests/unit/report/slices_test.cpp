// Bounds in time, and the lines that are missing between them.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "base/rfc3339.h"
#include "report/read/holes.h"
#include "report/read/window.h"

namespace proctap::report {
namespace {

TEST_CASE("any event's time is read back as a bound, and no text near it is misread") {
  std::mt19937_64 random(15);
  for (int round = 0; round < 2000; ++round) {
    const auto time = static_cast<std::int64_t>(random() % 4'000'000'000'000'000'000U);
    std::string text = rfc3339(time);
    REQUIRE(parse_date_or_clock(text).value_or(TimeBound()).ns == time);
    const TimeBound clock = parse_date_or_clock(text.substr(11)).value_or(TimeBound());
    REQUIRE(clock.kind == TimeBound::Kind::utc_clock);
    REQUIRE(clock.ns == time % (86'400 * SplitTime::kPerSecond));
    text[random() % text.size()] = "x/,_"[random() % 4];
    CAPTURE(text);
    REQUIRE_FALSE(parse_date_or_clock(text));
  }
  for (const char* text : {"", "3", "24:00", "03:60", "2026-13-01", "2026-04-31", "03:00+01:00"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_date_or_clock(text));
  }
}

TEST_CASE("the lines that are missing from a window do not depend on the order of the files") {
  constexpr std::int64_t kLines = 10;  // of a file; a line's time is its number
  std::mt19937_64 random(16);
  for (int round = 0; round < 500; ++round) {
    std::vector<std::int64_t> files;
    for (std::int64_t file = 0; file < 8; ++file) {
      if (file == 7 || random() % 3 != 0) files.push_back(file);
    }
    const auto since = static_cast<std::int64_t>(random() % 80);
    const Window window{since, since + static_cast<std::int64_t>(random() % 30)};
    std::uint64_t expected = 0;
    std::int64_t next = 0;
    for (const std::int64_t file : files) {
      if (window.overlaps(next - 1, file * kLines)) expected += file * kLines - next;
      next = (file + 1) * kLines;
    }
    std::ranges::shuffle(files, random);
    Holes holes(window);
    for (const std::int64_t file : files) {
      for (std::int64_t line = file * kLines; line < (file + 1) * kLines; ++line) {
        holes.add(static_cast<std::uint64_t>(line), line);
      }
    }
    REQUIRE(holes.missing() == expected);
  }
}

}  // namespace
}  // namespace proctap::report
