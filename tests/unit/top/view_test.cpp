#include "top/view.h"

#include <doctest/doctest.h>

#include <random>

#include "base/clock.h"
#include "base/diagnostics.h"

namespace proctap::top {
namespace {

// Feeds the rows of `--by k --sum n` for the marker t:m and the span t:s.
struct Watching {
  Watching() { activity.add({now, 0, event::Ready{}}); }

  void row(std::string_view key, std::uint64_t count, std::uint64_t each_ns = 0,
           std::uint64_t interval_ns = kSecond) {
    const std::array keys{NamedText{"k", {key}}, NamedText{"pid", {"7"}}};
    const std::array buckets{Bucket{each_ns, count}};
    const bool is_span = each_ns != 0;
    activity.add({now + interval_ns, 0,
                  event::Stats{.provider = "t",
                               .name = is_span ? "s" : "m",
                               .interval_ns = interval_ns,
                               .count = count,
                               .by = "k,pid",
                               .key = Text{key},
                               .is_span = is_span,
                               .sum_ns = count * each_ns,
                               .buckets = std::span(buckets).first(is_span ? 1 : 0),
                               .keys = keys,
                               .sum_of = "n",
                               .sum = static_cast<std::int64_t>(10 * count)}});
  }

  void end_interval() {
    now += kSecond;
    CHECK(activity.advance_to(now + kSecond / 2));
    view.show(std::make_shared<Tables>(activity.tables()), activity.health());
  }

  std::vector<std::string> screen(Size size = {80, 24}) {
    std::vector<std::string> lines;
    for (const Line& line : view.draw(size)) {
      std::string& text = lines.emplace_back();
      for (const Piece& piece : line) text += piece.text;
    }
    return lines;
  }

  void type(std::u32string_view keys) {
    for (const char32_t key : keys) view.press(key);
  }

  const Question question{kSecond, "k", "n", true};
  std::uint64_t now = 100 * kSecond;
  Activity activity{question};
  View view{question, Letters::ascii};
};

TEST_CASE("a number takes five characters at most") {
  CHECK(short_number(0) == "0");
  CHECK(short_number(0.25) == "0.2");
  CHECK(short_number(9999) == "9999");
  CHECK(short_number(9999.6) == "10.0k");
  CHECK(short_number(999'600) == "1.00M");
  CHECK(short_number(-1.5e9) == "-1.50G");
  CHECK(short_number(1.8e19) == "18.0E");
}

TEST_CASE_FIXTURE(Watching, "a row has its rate, its totals and a history, also of silence") {
  row("a", 100);
  end_interval();
  end_interval();
  row("a", 50);
  end_interval();
  CHECK(screen()[2] == "  RATE  TOTAL  SUM/Sv   SUM  HISTORY    t:m by k");
  CHECK(screen()[3] == "    50    150    500   1500         # - a");
}

TEST_CASE_FIXTURE(Watching, "a sliver of an interval adds to the total and not to the rate") {
  row("a", 100);
  end_interval();
  row("a", 1, 0, kMillisecond);
  const Row& only = activity.tables().of(Subject::markers).begin()->second;
  CHECK(only.total == 101);
  CHECK(only.rates.front() == 100);
}

TEST_CASE_FIXTURE(Watching, "spans rank by total time, and the selection follows its row") {
  row("often", 1000, 1000);
  row("slow", 1, 2'000'000);
  end_interval();
  CHECK(screen()[3].ends_with(" slow"));
  view.press(kDown);
  row("often", 9000, 1000);
  end_interval();
  view.press(kEnter);
  CHECK(screen()[2] == "t:s often");
  CHECK(screen()[5].starts_with("  <=  1.02us   10.0k  ####"));
}

TEST_CASE_FIXTURE(Watching, "a pause holds the rows, but not the losses") {
  row("a", 1);
  end_interval();
  type(U"p");
  const std::string before = screen()[3];
  row("a", 1);
  activity.add(Status{.lost = {3}});
  end_interval();
  CHECK(screen()[3] == before);
  CHECK(screen()[0].starts_with("lost 3 "));
}

TEST_CASE_FIXTURE(Watching, "rows are bounded, and their total stays exact") {
  for (int interval = 0; interval < 3; ++interval) {
    row("steady", 5);
    for (int key = 0; key < 5000; ++key) row(std::to_string(interval * 5000 + key), 1);
    end_interval();
  }
  const Rows& rows = activity.tables().of(Subject::markers);
  std::uint64_t total = 0;
  for (const auto& [id, each] : rows) total += each.total;
  CHECK(total == 15015);
  CHECK(rows.size() <= Activity::kMostRows);
  type(U"/STEADY");
  CHECK(screen()[3].starts_with("     5     15 "));
}

TEST_CASE_FIXTURE(Watching, "any keys at any size give a whole screen that is safe to print") {
  const std::u32string keys{U'1',   U'2',   U'3',    U'\t',      U's',    U'<',    U'r',      U'p',
                            U'/',   U'w',   U'a',    kUp,        kDown,   kEnd,    kPageDown, kHome,
                            kEnter, kEnter, kEscape, kBackspace, U'\x1b', U'\x9b', U'é'};
  std::mt19937 random(9);
  for (int round = 0; round < 3000; ++round) {
    if (round % 20 == 19) {
      row(std::string(random() % 300, 'a') + "\x1b[2J\n\xff", 1 + random() % 9,
          random() % 2 * (std::uint64_t{1} << random() % 50));
      end_interval();
    }
    view.press(keys[random() % keys.size()]);
    const Size size{random() % 100, random() % 30};
    const std::vector<std::string> lines = screen(size);
    REQUIRE(lines.size() == size.lines);
    for (const std::string& line : lines) REQUIRE(line == printable(line));
  }
}

}  // namespace
}  // namespace proctap::top
