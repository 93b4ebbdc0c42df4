// --stats: the kernel's counts become one event for each row and interval.
//
// The kernel's tables are emptied at the end of each interval, and before that whenever they are
// half full. What they held is added up here, and nothing is kept from one interval to the next.
// When there are too many keys, the least busy ones are added to their series' "other" row.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "hits/marker_table.h"
#include "hits/row_keys.h"

namespace proctap::hits {

class Statistics {
 public:
  Statistics(const Options& options, kernel::MarkerMaps& maps, MarkerTable& table,
             emit::Emitter& emitter);

  // For `--by container`, which otherwise gives ids. `name_of` gets one that is not empty.
  void name_containers_with(std::function<std::string(std::string_view id)> name_of) {
    container_name_ = std::move(name_of);
  }

  void begin(std::uint64_t now) { began_ns_ = now; }
  // For a span that the tracer gives up.
  void add_unfinished(const wire_row& row) { given_up_.push_back(row.key); }
  // Begins the next interval. While earlier rows have yet to be written it does nothing, so that a
  // stalled sink gets longer intervals and loses no count.
  void end_interval(std::uint64_t now);
  // Call it often: it also makes room in the kernel. Unless `forced`, it stops when the sink is
  // congested or a hit is still counting. Returns whether it has nothing left to do.
  bool write_rows(bool forced);

 private:
  struct Counts {
    void add(const Counts& more);

    std::uint64_t count = 0, sum = 0, sum_ns = 0, unfinished = 0;
    std::vector<Bucket> buckets{};  // ascending, and none is empty
  };
  using Rows = std::unordered_map<RowId, Counts, RowId::Hash>;
  // What must be known from before a switch of sides until the old side is emptied.
  struct Switch {
    bool ends_interval = false;
    std::vector<wire_row_key> given_up{};
    std::unordered_set<std::uint64_t> open_texts{};  // the digests in the keys of open spans
  };

  bool collect(bool forced);
  Switch switch_sides();
  void take_old_side(const Switch& made);
  void add(const kernel::RowPart& part);
  void keep_busiest(std::size_t count);
  void close_interval(std::uint64_t end_ns);
  void write(const RowId& id, const Counts& counts);

  const std::vector<std::string> names_;
  const std::string by_, sum_of_;
  const std::size_t keys_written_, keys_counted_;
  kernel::MarkerMaps& maps_;
  MarkerTable& table_;
  emit::Emitter& emitter_;

  std::function<std::string(std::string_view id)> container_name_;
  std::uint64_t began_ns_ = 0, interval_ns_ = 0;
  std::optional<std::uint64_t> ends_ns_;
  std::optional<Switch> switch_;
  std::vector<wire_row_key> given_up_;
  std::vector<std::uint64_t> reported_hits_;  // by series
  kernel::KeyTexts texts_;
  Rows rows_;
  std::vector<Rows::node_type> unwritten_;  // the last one first; of the interval before
};

// The longest duration that one of the kernel's buckets holds.
std::uint64_t bucket_limit(std::size_t bucket);

}  // namespace proctap::hits
