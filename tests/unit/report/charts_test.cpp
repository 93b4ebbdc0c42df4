// The charts of statistics, which must fit a page however long the recording is.
#include "report/model/charts.h"

#include <doctest/doctest.h>

#include <random>

namespace proctap::report {
namespace {

constexpr std::size_t kRoom = 2 * Charts::kMostCharts;

ChartBar all_bars_of(const Chart& chart) {
  ChartBar total = chart.bars().begin()->second;
  for (auto bar = std::next(chart.bars().begin()); bar != chart.bars().end(); ++bar) {
    CHECK(bar->second.begin >= total.end);
    total.add(bar->second);
  }
  return total;
}

TEST_CASE("a chart that outgrows its room joins intervals, and keeps its totals") {
  std::mt19937_64 random(3);
  Charts charts(kRoom);
  ChartBar wanted;
  for (Moment end = -5000; end <= 100'000; end += 10) {
    const Bucket bucket{random() % 1'000'000, 1 + random() % 9};
    event::Stats stats{};
    stats.name = "gc";
    stats.interval_ns = 10;
    stats.count = bucket.count;
    stats.sum_ns = random() % 1000;
    stats.sum = -2;
    stats.buckets = {&bucket, 1};
    charts.add(stats, "", end);
    wanted.count += stats.count;
    wanted.sum_ns += stats.sum_ns;
    wanted.max_ns = std::max(wanted.max_ns, bucket.upper_ns);
  }
  const Chart& chart = charts.wholes().begin()->second;
  CHECK(chart.bars().size() <= kRoom);
  CHECK(chart.bars().size() > kRoom / 4);
  const ChartBar total = all_bars_of(chart);
  CHECK(total.begin == -5010);
  CHECK(total.end == 100'000);
  CHECK(total.count == wanted.count);
  CHECK(total.sum_ns == wanted.sum_ns);
  CHECK(total.sum == -2 * 10'501);
  CHECK(total.max_ns == wanted.max_ns);
}

TEST_CASE("short-lived keys push out neither the heaviest nor any count of the whole") {
  Charts charts(kRoom);
  event::Stats stats{};
  stats.by = "sender";
  stats.interval_ns = 10;
  for (Moment end = 10; end <= 50'000; end += 10) {
    const std::string brief = std::to_string(end);
    stats.key = Text{brief};
    stats.count = 1;
    charts.add(stats, "", end);
    stats.key = Text{"busy"};
    stats.count = 5;
    charts.add(stats, "", end);
  }
  const auto& [name, whole] = *charts.wholes().begin();
  CHECK(all_bars_of(whole).count == 5000 * 6);
  CHECK(all_bars_of(charts.keys().at({name, "busy"})).count == 5000 * 5);
  CHECK(charts.keys().size() <= Charts::kMostCharts);
  CHECK(charts.keys().size() + charts.keys_dropped() == 5001);
}

}  // namespace
}  // namespace proctap::report
