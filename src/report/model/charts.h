// The course of each statistic over time, for the charts of an HTML page.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "proctap/event.h"
#include "report/model/markers.h"
#include "report/model/moment.h"

namespace proctap::report {

// One `stats` line, or the sum of several.
struct ChartBar {
  Moment begin = 0, end = 0;
  std::uint64_t count = 0, sum_ns = 0, unfinished = 0;
  std::int64_t sum = 0;
  std::uint64_t max_ns = 0;              // the upper bound of the highest bucket
  std::uint64_t p50_ns = 0, p99_ns = 0;  // 0 in a sum
  bool is_sliver = false;                // too short for a rate

  void add(const ChartBar& other);
};

// Bars whose ends fall into one step of a grid are added up, so a coarser grid loses no count.
class Chart {
 public:
  // Returns how many bars it has gained.
  std::size_t add(const ChartBar& bar);
  // Widens the grid until at most half of the bars are left. Returns how many went.
  std::size_t halve();

  [[nodiscard]] const std::map<Moment, ChartBar>& bars() const { return bars_; }
  [[nodiscard]] std::uint64_t weight() const { return weight_; }

 private:
  std::map<Moment, ChartBar> bars_;  // by step
  unsigned step_bits_ = 0;
  std::uint64_t weight_ = 0;  // all of its time, or else its count
};

// What is counted, and how.
struct ChartName {
  std::string name, job, by, sum_of;
  bool is_span = false;

  bool operator==(const ChartName&) const = default;
  bool operator<(const ChartName& other) const {
    return std::tie(name, job, by, sum_of, is_span) <
           std::tie(other.name, other.job, other.by, other.sum_of, other.is_span);
  }
};

struct ChartKey {
  ChartName name;
  std::optional<std::string> text;  // none in the chart for all other values
  // Each name's value, if there are several names: their joined text may be ambiguous.
  std::vector<std::pair<std::string, std::optional<std::string>>> values{};
  std::optional<std::string> shape{};  // of a statement

  bool operator<(const ChartKey& other) const {
    return std::tie(name, text, values) < std::tie(other.name, other.text, other.values);
  }
};

// A chart for each name, and one for each of the heaviest keys. When either kind has more than
// `most_bars` in all, its longest chart is halved. The chart of a name always has every hit.
class Charts {
 public:
  // Of each kind. Further names share one chart, and the lighter half of the keys is dropped.
  static constexpr std::size_t kMostCharts = 2000;

  // `most_bars` must be well above kMostCharts.
  explicit Charts(std::size_t most_bars) : most_bars_(most_bars) {}

  void add(const event::Stats& stats, std::string_view job, Moment end);

  [[nodiscard]] const std::map<ChartName, Chart>& wholes() const { return wholes_; }
  [[nodiscard]] const std::map<ChartKey, Chart>& keys() const { return keys_; }
  [[nodiscard]] std::uint64_t keys_dropped() const { return keys_dropped_; }

 private:
  void add_key(ChartKey key, const ChartBar& bar);

  std::size_t most_bars_;
  std::map<ChartName, Chart> wholes_;
  std::map<ChartKey, Chart> keys_;
  std::size_t whole_bars_ = 0, key_bars_ = 0;
  std::uint64_t keys_dropped_ = 0;
  std::map<std::string, Slivers> slivers_;  // by job
};

}  // namespace proctap::report
