// --stats: the kernel's running totals become one event for each row and interval.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "hits/marker_table.h"

namespace proctap::hits {

class Statistics {
 public:
  Statistics(const Options& options, kernel::MarkerMaps& maps, MarkerTable& table,
             emit::Emitter& emitter)
      : by_(options.by), maps_(maps), table_(table), emitter_(emitter) {}

  void begin(std::uint64_t now) { began_ns_ = now; }
  // For a span that the tracer gives up.
  void add_unfinished(const wire_row_key& key);
  // Takes the rows that have grown, and begins the next interval. While earlier rows have yet to be
  // written it does nothing, so that a stalled sink gets longer intervals and loses no count.
  void end_interval(std::uint64_t now);
  // Unless `forced`, it stops when the sink is congested. Returns whether all are written.
  bool write_rows(bool forced);

 private:
  // There can be 65,536 of these, so they leave out the zeros of the kernel's.
  struct Counts {
    std::uint64_t count = 0, sum_ns = 0, unfinished = 0;
    std::vector<Bucket> buckets{};
  };
  struct Row {
    std::string key;
    Counts growth;
  };

  static Counts counts_of(const wire_row& row);
  static Counts difference(Counts now, const Counts& before);
  void take_growth(const std::vector<wire_hits>& hits);
  void write(const Row& row);

  const std::string by_;
  kernel::MarkerMaps& maps_;
  MarkerTable& table_;
  emit::Emitter& emitter_;
  std::uint64_t began_ns_ = 0;
  std::uint64_t changes_ = 0;  // hits and spans given up, by the end of the last interval
  std::uint64_t given_up_in_all_ = 0;
  // By the bytes of a key.
  std::unordered_map<std::string, Counts> reported_;
  std::unordered_map<std::string, std::uint64_t> given_up_;
  std::vector<Row> unwritten_;  // the last one first; of the interval that ended at `began_ns_`
  std::uint64_t interval_ns_ = 0;
};

// The longest duration that a bucket of wire_row holds.
std::uint64_t bucket_limit(std::size_t bucket);

// The limit of the bucket in which the given share of the count is reached; 0 if there is none.
std::uint64_t percentile(std::span<const Bucket> buckets, unsigned percent);

}  // namespace proctap::hits
