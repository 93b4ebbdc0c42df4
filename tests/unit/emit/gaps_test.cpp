#include <doctest/doctest.h>

#include <vector>

#include "emit/emitter.h"

namespace proctap::emit {
namespace {

struct Line {
  std::uint64_t id, time;
  std::optional<std::uint64_t> duration;
  std::uint64_t merged;

  bool operator==(const Line&) const = default;
};

struct GapLog : Sink, Clock {
  GapLog() { emitter.connect(*this); }

  bool write(const Event& event) override {
    if (const auto* gap = std::get_if<event::Gap>(&event.body); gap != nullptr && accepts) {
      lines.push_back({gap->id, event.boot_ns, gap->duration_ns, gap->merged});
    }
    return accepts;
  }
  [[nodiscard]] std::uint64_t now() const override { return time; }

  std::uint64_t time = 10 * kSecond;
  bool accepts = true;
  std::vector<Line> lines;
  Emitter emitter{*this};
  Gaps& gaps = emitter.gaps();
};

TEST_CASE_FIXTURE(GapLog, "a brief gap is one line, and one that lasts is two") {
  OpenGap brief = gaps.begin({.since_ns = 9 * kSecond});
  OpenGap lasting = gaps.begin({.since_ns = 8 * kSecond});
  gaps.report();
  brief = {};
  time += kSecond;
  gaps.report();
  time += kSecond;
  gaps.end_all();
  gaps.report();
  CHECK(lines == std::vector<Line>{
                     {1, 10 * kSecond, kSecond}, {2, 8 * kSecond}, {2, 12 * kSecond, 4 * kSecond}});
  CHECK(gaps.by_reason()[0] == 2);
}

TEST_CASE_FIXTURE(GapLog, "a gap that is withdrawn in time leaves no line") {
  gaps.begin({}).withdraw();
  gaps.end_all();
  gaps.report();
  CHECK(lines.empty());
}

TEST_CASE_FIXTURE(GapLog, "gaps wait for a sink that refuses them, in bounded memory") {
  accepts = false;
  for (int i = 0; i < 5000; ++i) {
    time += kSecond;
    gaps.add({.since_ns = time - 1});
    CHECK_FALSE(gaps.report());
  }
  accepts = true;
  CHECK(gaps.report());
  REQUIRE(lines.size() == 1001);
  CHECK(lines.back() == Line{1001, time, 3999 * kSecond + 1, 4000});
  CHECK(gaps.by_reason()[0] == 5000);
  CHECK(emitter.losses().total() == 0);
}

TEST_CASE_FIXTURE(GapLog, "a flood gets about a hundred lines a second") {
  for (int i = 0; i < 100000; ++i) {
    time += kMillisecond / 10;
    gaps.add({.since_ns = time});
    gaps.report();
  }
  gaps.end_all();
  gaps.report();
  CHECK(lines.size() <= 1000 + 10 * 101 + 1);
  CHECK(gaps.by_reason()[0] == 100000);
}

}  // namespace
}  // namespace proctap::emit
