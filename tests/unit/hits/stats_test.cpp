#include "hits/stats.h"

#include <doctest/doctest.h>

#include <random>

#include "base/histogram.h"
#include "fake_kernel.h"

namespace proctap::hits {
namespace {

struct RowLog final : Sink {
  struct Row {
    std::string key;
    std::uint64_t count = 0, unfinished = 0;

    bool operator==(const Row&) const = default;
  };

  bool write(const Event& event) override {
    if (const auto* stats = std::get_if<event::Stats>(&event.body)) {
      rows.push_back(
          {std::string(stats->key.value_or(Text{"other"}).text), stats->count, stats->unfinished});
    }
    return true;
  }

  std::vector<Row> rows;
};
using LoggedRows = std::vector<RowLog::Row>;

// Plays the marker program's part for a marker, series 0, and a span, series 1, with --by k.
struct Counting {
  explicit Counting(std::uint32_t max_keys = 3)
      : options{.stats = std::chrono::seconds(1), .by = "k", .max_keys = max_keys} {
    emitter.connect(log);
    table.series_id({.provider = "t", .name = "m", .is_split = true});
    table.series_id({.provider = "t", .name = "s", .is_span = true, .is_split = true});
  }

  static wire_row_key key(__u16 series, __u64 value, __u8 kind = WIRE_KEY_UNSIGNED) {
    return {.series = series, .kinds = {kind}, .values = {value}};
  }

  void hit(const wire_row_key& row, __u64 count, std::uint64_t sum_ns = 0) {
    maps.row_maps.in_use.parts.push_back(
        {row, 0, sum_ns, sum_ns != 0 ? 1U : 0U, std::span(&counts.emplace_back(count), 1)});
  }

  LoggedRows interval() {
    statistics.end_interval(clock.time += kSecond);
    REQUIRE(statistics.write_rows(false));
    return std::exchange(log.rows, {});
  }

  Options options;
  test::FakeClock clock;
  test::FakeMarkerMaps maps;
  RowLog log;
  emit::Emitter emitter{clock};
  MarkerTable table{options, maps};
  Statistics statistics{options, maps, table, emitter};
  std::deque<__u64> counts;
};

TEST_CASE("buckets leave no gap, and none is wider than a quarter of its start") {
  CHECK(bucket_limit(3) == 3);
  CHECK(bucket_limit(7) == 7);
  CHECK(bucket_limit(8) == 9);
  CHECK(bucket_limit(35) == 1023);
  for (std::size_t bucket = 5; bucket < WIRE_BUCKETS; ++bucket) {
    const std::uint64_t start = bucket_limit(bucket - 1) + 1;
    REQUIRE(bucket_limit(bucket) >= start);
    REQUIRE(bucket_limit(bucket) - start < start / 4);
  }
}

TEST_CASE("a percentile is the limit of the bucket that reaches it") {
  const std::array buckets{Bucket{10, 50}, Bucket{20, 49}, Bucket{30, 1}};
  CHECK(percentile(buckets, 50) == 10);
  CHECK(percentile(buckets, 51) == 20);
  CHECK(percentile(buckets, 99) == 20);
  CHECK(percentile(buckets, 100) == 30);
  CHECK(percentile({}, 50) == 0);
}

TEST_CASE_FIXTURE(Counting, "spans rank by their total time, and unfinished ones last") {
  statistics.add_unfinished({key(1, 7)});
  hit(key(1, 8), 1000, 5000);
  hit(key(1, 9), 1, 6000);
  CHECK(interval() == LoggedRows{{"9", 1}, {"8", 1000}, {"7", 0, 1}});
  CHECK(interval().empty());
}

TEST_CASE_FIXTURE(Counting, "the series take turns at the rows") {
  for (__u64 value = 1; value <= 4; ++value) hit(key(0, value), 100 * value);
  hit(key(1, 5), 1, 10);
  CHECK(interval() == LoggedRows{{"4", 400}, {"3", 300}, {"other", 300}, {"5", 1}});
}

TEST_CASE_FIXTURE(Counting, "an interval waits for a hit that is still counting") {
  hit(key(0, 1), 1);
  maps.row_maps.hit_is_counting = true;
  statistics.end_interval(clock.time);
  CHECK_FALSE(statistics.write_rows(false));
  hit(key(0, 2), 1);
  maps.row_maps.hit_is_counting = false;
  CHECK(statistics.write_rows(false));
  CHECK(std::exchange(log.rows, {}) == LoggedRows{{"1", 1}});
  CHECK(interval() == LoggedRows{{"2", 1}});
}

TEST_CASE_FIXTURE(Counting, "a text is kept for as long as its span is open, and no longer") {
  const wire_row_key text = key(1, 99, WIRE_KEY_TEXT);
  maps.row_maps.in_use.texts[99] = {"select 1"};
  maps.open_spans().insert({}, {.row = {text}});
  for (int quiet = 0; quiet < 3; ++quiet) REQUIRE(interval().empty());
  maps.open_spans().erase({});
  hit(text, 1, 10);
  CHECK(interval() == LoggedRows{{"select 1", 1}});
  hit(text, 1, 10);
  CHECK(interval() == LoggedRows{{"other", 1}});
}

TEST_CASE("in a flood of keys the total is exact, and so is a busy key that comes late") {
  Counting counting(10);
  std::mt19937 random(3);
  std::uint64_t total = 0;
  std::uint64_t busy = 0;
  for (__u64 value = 1; value < 40000; ++value) {
    const bool is_busy = value > 20000 && value % 100 == 0;
    const __u64 count = is_busy ? 50 : 1 + random() % 3;
    counting.hit(Counting::key(0, is_busy ? 0 : value), count);
    total += count;
    busy += is_busy ? count : 0;
    counting.statistics.write_rows(false);
  }
  const LoggedRows rows = counting.interval();
  REQUIRE(rows.size() == 11);
  CHECK(rows.front() == RowLog::Row{"0", busy});
  for (const RowLog::Row& row : rows) total -= row.count;
  CHECK(total == 0);
}

}  // namespace
}  // namespace proctap::hits
