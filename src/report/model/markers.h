// Counts of markers and the durations of spans.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "report/model/event_values.h"
#include "report/model/runs.h"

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
  std::int32_t pid = 0, tid = 0;
  Moment start = 0;
  bool unfinished = false;
  std::vector<Argument> args;
};

// A row of `--stats --by`. It has no value if it stands for all others.
struct StatsKey {
  std::string name, by;
  std::optional<std::string> value;
  bool operator<(const StatsKey& other) const {
    return std::tie(name, by, value) < std::tie(other.name, other.by, other.value);
  }
};
struct KeyTotals {
  std::uint64_t count = 0;
  std::optional<std::uint64_t> sum_ns;
};

class Markers final : public Sink {
 public:
  // Names past this many share the row kOtherName.
  static constexpr std::size_t kMaxNames = 20'000;
  static constexpr std::string_view kOtherName = "(other):(other)";
  static constexpr std::size_t kMaxKeys = 20'000;

  // `runs` must be given each event first.
  Markers(const Runs& runs, std::size_t slowest_kept) : runs_(runs), slowest_kept_(slowest_kept) {}

  bool write(const Event& event) override;

  // By "provider:name".
  std::map<std::string, MarkerTotals, std::less<>> counts;
  std::map<std::string, SpanTotals, std::less<>> spans;

  std::multimap<std::uint64_t, SlowSpan, std::greater<>> slowest;  // by duration
  std::map<StatsKey, KeyTotals> keys;
  std::uint64_t keys_dropped = 0;

 private:
  void add_span(const event::Span& span);
  void add_stats(const event::Stats& stats);
  void add_summary(const event::Summary& summary);

  const Runs& runs_;
  std::size_t slowest_kept_;
};

}  // namespace proctap::report
