// What has to fit: durations and hits in memory, slices on a track, text on a page.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "base/text.h"
#include "report/model/markers.h"
#include "report/model/sample.h"
#include "report/render/nesting.h"
#include "report/render/table.h"
#include "report/words.h"

namespace proctap::report {
namespace {

TEST_CASE("a percentile is a real duration, at most 1 % above the exact one") {
  std::mt19937_64 random(1);
  for (const std::size_t count : {1, 2, 99, 100, 101, 50'000}) {
    Histogram histogram;
    std::vector<std::uint64_t> durations(count);
    for (std::uint64_t& duration : durations) {
      duration = random() >> (20 + random() % 44);
      histogram.add(duration);
    }
    std::ranges::sort(durations);
    for (const unsigned percent : {50, 90, 99}) {
      const std::uint64_t exact = durations[(count * percent + 99) / 100 - 1];
      const std::uint64_t found = histogram.percentile(percent).value();
      CHECK(found >= exact);
      CHECK(found <= exact + exact / 100);
      CHECK(std::ranges::binary_search(durations, found));
    }
    CHECK(histogram.percentile(100) == durations.back());
  }
  CHECK_FALSE(Histogram().percentile(50));
}

TEST_CASE("a sample keeps rare names, the longest spans and an even share of the rest") {
  constexpr std::int64_t kHits = 200'000;
  constexpr std::size_t kRoom = 4000;
  Sample sample(kRoom * Sample::kHitCost);
  const Sample::Key frequent{Sample::Kind::marker, "frequent"};
  const Sample::Key rare{Sample::Kind::marker, "rare"};
  const Sample::Key span{Sample::Kind::span, "span"};
  const auto none = [] { return std::string(); };
  for (std::int64_t n = 0; n < kHits; ++n) {
    sample.offer(frequent, {.begin = n}, none);
    sample.offer(span, {.duration = n * 7919 % kHits}, none);
    if (n % 1000 == 0) sample.offer(rare, {.begin = n}, none);
  }
  const auto& markers = sample.series().at(frequent).kept;
  const auto& spans = sample.series().at(span).kept;
  CHECK(sample.series().at(rare).kept.size() == 200);
  CHECK(sample.series().at(frequent).seen == kHits);
  CHECK(markers.size() + spans.size() + 200 <= kRoom);
  REQUIRE(spans.size() > kRoom / 5);
  CHECK(std::ranges::min(spans, {}, &Hit::duration).duration == kHits - std::ssize(spans));
  const auto share = [&](auto condition) {
    return 100 * std::ranges::count_if(markers, condition, &Hit::begin) / std::ssize(markers);
  };
  CHECK(std::abs(share([](Moment time) { return time < kHits / 2; }) - 50) <= 5);
  CHECK(std::abs(share([](Moment time) { return time % 2 == 0; }) - 50) <= 5);
}

TEST_CASE("slices that are admitted to a track never cross") {
  Nesting nested;
  for (Moment time = 10; time < 10'000; time += 10) CHECK(nested.admit(time, time + 10));
  CHECK_FALSE(nested.admit(9995, 10'001));
  CHECK(nested.admit(5, 10'002));

  std::mt19937_64 random(2);
  Nesting nesting;
  std::vector<std::pair<Moment, Moment>> taken;
  for (Moment end = 1000; end < 30'000; end += static_cast<Moment>(random() % 20)) {
    const Moment begin = end - static_cast<Moment>(random() % (end % 7 == 0 ? 1000 : 20));
    if (!nesting.admit(begin, end)) continue;
    REQUIRE(std::ranges::none_of(
        taken, [&](auto other) { return other.first < begin && begin < other.second; }));
    taken.emplace_back(begin, end);
  }
  CHECK(taken.size() > 1000);
}

TEST_CASE("long text loses its middle") {
  CHECK(fitted("cc -O2 -Wall -c main.c", 22) == "cc -O2 -Wall -c main.c");
  CHECK(fitted("cc -O2 -Wall -c main.c", 21) == "cc -O2 -Wall...main.c");
  CHECK(fitted("\x1b[2J\n", 20) == "\\x1b[2J\\n");
  CHECK(display_width("aé漢") == 4);
}

TEST_CASE("no table or paragraph is wider than the page, or holds a control character") {
  const std::vector<std::string> pieces{"a", "word ", "漢字", "😀", "e\u0301", "\x1b", "\xff", "\r"};
  std::mt19937_64 random(3);
  const auto text = [&] {
    std::string made;
    for (auto left = random() % 90; left > 0; --left) made += pieces[random() % pieces.size()];
    return made;
  };
  for (int round = 0; round < 300; ++round) {
    Table table({">COUNT", ">SUM", "NAME", "TEXT"}, 80);
    const std::string count = grouped(random() >> random() % 64);
    table.add({count, grouped(random()), text(), text()});
    const std::string page = table.text();
    CAPTURE(page);
    CHECK(page.find(count) != std::string::npos);
    CHECK(page.find_first_of("\x1b\xff\r") == std::string::npos);
    for (const std::string_view line : split(page, '\n')) REQUIRE(display_width(line) <= 80);
  }
}

TEST_CASE("numbers and commands") {
  CHECK(grouped(999) == "999");
  CHECK(grouped(1'234'567) == "1,234,567");
  CHECK(counted(1, "process") == "1 process");
  CHECK(counted(2, "process") == "2 processes");
  CHECK(size_text(1536) == "1.50K");
  CHECK(command_text(std::vector<std::string>{"/bin/sh", "-c", "echo it's", ""}) ==
        R"(sh -c 'echo it'\''s' '')");
  CHECK(command_text(std::vector<std::string>{"sshd: ann@pts/0"}) == "sshd: ann@pts/0");
}

TEST_CASE("the padding of a title is dropped, and empty arguments are not") {
  using Words = std::vector<std::string_view>;
  CHECK(without_padding(Words{"sshd: ann@pts/0", "", "  "}).size() == 1);
  CHECK(without_padding(Words{"worker", "", "", "", "", "", ""}).size() == 1);
  CHECK(without_padding(Words{"sh", "-c", "echo $#", "", ""}).size() == 5);
  CHECK(without_padding(Words{"ls", ""}).size() == 2);
  CHECK(without_padding(Words{}).empty());
}

}  // namespace
}  // namespace proctap::report
