// --stats: the kernel's running totals become one event for each row and interval.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "hits/marker_table.h"

namespace proctap::hits {

class Statistics {
 public:
  Statistics(const Options& options, kernel::MarkerMaps& maps, const MarkerTable& table,
             emit::Emitter& emitter)
      : by_(options.by), maps_(maps), table_(table), emitter_(emitter) {}

  void begin(std::uint64_t now) { began_ns_ = now; }
  // For a span that the tracer gives up.
  void add_unfinished(const wire_row_key& key);
  // Writes the rows that have grown, and begins the next interval.
  void report(std::uint64_t now);

 private:
  struct Row {
    wire_row_key key;
    wire_row growth;
  };

  std::vector<Row> take_growth();
  void write(const Row& row, std::uint64_t now);

  const std::string by_;
  kernel::MarkerMaps& maps_;
  const MarkerTable& table_;
  emit::Emitter& emitter_;
  std::uint64_t began_ns_ = 0;
  // By the bytes of a key.
  std::map<std::string, wire_row> reported_;
  std::map<std::string, std::uint64_t> given_up_;
};

// The longest duration that a bucket of wire_row holds.
std::uint64_t bucket_limit(std::size_t bucket);

// The limit of the bucket in which the given share of the count is reached; 0 if there is none.
std::uint64_t percentile(std::span<const Bucket> buckets, unsigned percent);

}  // namespace proctap::hits
