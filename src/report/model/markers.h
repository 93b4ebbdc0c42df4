// Counts of markers and the durations of spans.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "report/model/event_values.h"
#include "report/model/processes.h"

namespace proctap::report {

// Durations in buckets less than 1 % wide, so in bounded memory.
class Histogram {
 public:
  void add(std::uint64_t nanoseconds, std::uint64_t count = 1);

  // By nearest rank. It is a duration that was added, at most 1 % above the exact answer.
  [[nodiscard]] std::optional<std::uint64_t> percentile(unsigned percent) const;

 private:
  struct Bucket {
    std::uint64_t count = 0;
    std::uint64_t longest = 0;
  };
  std::map<std::uint64_t, Bucket> buckets_;
  std::uint64_t count_ = 0;
};

// The first few files in which a function of one name was called.
using Modules = std::set<std::string, std::less<>>;

struct MarkerTotals {
  std::uint64_t count = 0;  // in the recording
  struct Hits {
    std::uint64_t fired = 0, filtered = 0, lost = 0;
  };
  std::optional<Hits> hits;  // as `summary` lines have them
  Modules modules;
};

struct SpanTotals {
  std::uint64_t count = 0;  // finished ones; only these have a duration
  std::uint64_t unfinished = 0;
  std::uint64_t sum_ns = 0;
  bool from_buckets = false;  // some durations are only upper bounds, from `stats` lines
  Histogram durations;
  Modules modules;
};

struct SlowSpan {
  std::string name;
  const ProcessRecord* process = nullptr;
  std::int32_t tid = 0;
  Moment start = 0;
  std::vector<Argument> args;
};
using SlowSpans = std::multimap<std::uint64_t, SlowSpan, std::greater<>>;  // by duration

// A row of `--stats --by` or `--sum`.
struct StatsKey {
  std::string name;
  std::string text;    // as key_text() gives it
  std::string sum_of;  // the argument that is added up, if any
  bool operator<(const StatsKey& other) const {
    return std::tie(name, text, sum_of) < std::tie(other.name, other.text, other.sum_of);
  }
};
struct KeyTotals {
  std::string by;
  std::optional<std::string> value;  // none if it stands for all others, or is not split
  std::vector<std::pair<std::string, std::optional<std::string>>> keys;
  std::uint64_t count = 0;
  std::uint64_t unfinished = 0;
  std::optional<std::uint64_t> sum_ns;  // of spans
  std::optional<std::uint64_t> max_ns;  // the upper bound of a bucket
  std::int64_t sum = 0;
  std::optional<double> peak_per_s;  // none if it was only in slivers

  // What rows are ranked by.
  [[nodiscard]] auto weight() const { return std::tuple(sum_ns, sum, count); }
};
using KeyRows = std::map<StatsKey, KeyTotals>;

// Tells the intervals of one job's statistics that are too short for a rate, as the last of a run
// often is: those under half of the one before, and a first one under kShortestNs.
class Slivers {
 public:
  static constexpr std::uint64_t kShortestNs = 50'000'000;

  // The row's count a second; none in a sliver. It must be given each row, with its line's time.
  std::optional<double> rate_of(const event::Stats& stats, Moment time);

 private:
  Moment time_ = 0;
  std::uint64_t interval_ns_ = 0;
  std::uint64_t earlier_ns_ = 0;
};

class Markers final : public Sink {
 public:
  // Names past this many share the row kOtherName.
  static constexpr std::size_t kMaxNames = 20'000;
  static constexpr std::string_view kOtherName = "(other):(other)";
  static constexpr std::size_t kMaxKeys = 20'000;

  // `runs` and `processes` must be given each event first.
  Markers(const Runs& runs, const Processes& processes, std::size_t slowest_kept)
      : runs_(runs), processes_(processes), slowest_kept_(slowest_kept) {}

  bool write(const Event& event) override;

  // By "provider:name".
  std::map<std::string, MarkerTotals, std::less<>> counts;
  std::map<std::string, SpanTotals, std::less<>> spans;

  SlowSpans slowest;
  SlowSpans unfinished;  // by how long they were open, which need not be how long they took
  KeyRows span_keys, marker_keys;
  std::uint64_t keys_dropped = 0;

 private:
  // The rows of the markers that were hit lately, by their ids. A row is never removed.
  template <typename Totals>
  using Recent = std::array<std::pair<std::uint32_t, Totals*>, 64>;

  void add_span(const event::Span& span);
  void add_stats(const event::Stats& stats);
  void add_key(const event::Stats& stats, std::string name, std::optional<double> rate);
  void add_summary(const event::Summary& summary);

  const Runs& runs_;
  const Processes& processes_;
  std::size_t slowest_kept_;
  Slivers slivers_;
  Recent<MarkerTotals> recent_counts_{};
  Recent<SpanTotals> recent_spans_{};
};

}  // namespace proctap::report
