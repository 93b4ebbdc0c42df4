#include "hits/stats.h"

#include <fmt/core.h>

#include <algorithm>

namespace proctap::hits {
namespace {

std::string bytes_of(const wire_row_key& key) {
  const std::string_view bytes(reinterpret_cast<const char*>(&key), sizeof(key));
  return std::string(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
}

wire_row_key row_key_of(const std::string& bytes) {
  wire_row_key key{};
  bytes.copy(reinterpret_cast<char*>(&key), sizeof(key));
  return key;
}

std::string key_text(const wire_row_key& key, ArgType type) {
  const std::uint64_t number = key.words[0];
  if (key.kind >= WIRE_ROW_TEXT) return {reinterpret_cast<const char*>(key.words), key.length};
  if (key.kind == WIRE_ROW_SIGNED) return std::to_string(static_cast<std::int64_t>(number));
  if (type == ArgType::boolean) return number != 0 ? "true" : "false";
  return type == ArgType::pointer ? fmt::format("{:#x}", number) : std::to_string(number);
}

}  // namespace

std::uint64_t bucket_limit(std::size_t bucket) {
  return bucket < 4 ? bucket : ((std::uint64_t{5} + bucket % 4) << (bucket / 4 - 1)) - 1;
}

std::uint64_t percentile(std::span<const Bucket> buckets, unsigned percent) {
  std::uint64_t total = 0;
  for (const Bucket& bucket : buckets) total += bucket.count;
  std::uint64_t below = 0;
  for (const Bucket& bucket : buckets) {
    below += bucket.count;
    if (below * 100 >= total * percent) return bucket.upper_ns;
  }
  return 0;
}

void Statistics::add_unfinished(const wire_row_key& key) {
  maps_.add_keyed_row(key);  // the marker program makes a span's row only at its end
  ++given_up_in_all_;
  const bool has_row = maps_.rows().find(key).has_value();
  ++given_up_[bytes_of(has_row ? key : wire_row_key{.series = key.series})];
}

// For spans, `count` becomes the sum of the buckets.
Statistics::Counts Statistics::counts_of(const wire_row& row) {
  Counts counts{row.count, row.sum_ns, row.unfinished};
  for (std::size_t i = 0; i < WIRE_BUCKETS && row.sum_ns != 0; ++i) {
    if (row.buckets[i] != 0) counts.buckets.push_back({bucket_limit(i), row.buckets[i]});
    counts.count += row.buckets[i];
  }
  return counts;
}

Statistics::Counts Statistics::difference(Counts now, const Counts& before) {
  for (const Bucket& bucket : before.buckets) {
    std::ranges::lower_bound(now.buckets, bucket.upper_ns, {}, &Bucket::upper_ns)->count -=
        bucket.count;
  }
  std::erase_if(now.buckets, [](const Bucket& bucket) { return bucket.count == 0; });
  return {now.count - before.count, now.sum_ns - before.sum_ns, now.unfinished - before.unfinished,
          std::move(now.buckets)};
}

void Statistics::take_growth(const std::vector<wire_hits>& hits) {
  maps_.rows().for_each([&](const wire_row_key& key, const wire_row& row) {
    std::string bytes = bytes_of(key);
    Counts total = counts_of(row);
    // Markers that are not split need no row: their count of hits is all there is.
    const Series& series = table_.series()[key.series];
    if (by_.empty() && !series.is_span) total.count = hits[series.marker].counted;
    if (const auto more = given_up_.find(bytes); more != given_up_.end()) {
      total.unfinished += more->second;
    }
    if (total.count + total.unfinished == 0) return;
    Counts& before = reported_[bytes];
    if (total.count == before.count && total.unfinished == before.unfinished) return;
    unwritten_.push_back({std::move(bytes), difference(total, before)});
    before = std::move(total);
  });
}

void Statistics::end_interval(std::uint64_t now) {
  if (!unwritten_.empty()) return;
  interval_ns_ = now - std::exchange(began_ns_, now);
  // A hit is counted after it has changed its row, so without new hits no row need be read.
  const std::vector<wire_hits> hits = table_.kernel_hits();
  std::uint64_t changes = given_up_in_all_;
  for (const wire_hits& each : hits) changes += each.counted + each.filtered + each.lost;
  if (std::exchange(changes_, changes) == changes) return;
  take_growth(hits);
  // Within a series the largest count comes first, and the "other" row last.
  std::ranges::sort(unwritten_, std::ranges::greater(), [](const Row& row) {
    const wire_row_key key = row_key_of(row.key);
    return std::tuple(key.series, key.kind == WIRE_ROW_OTHER, ~row.growth.count, key.words[0]);
  });
}

bool Statistics::write_rows(bool forced) {
  for (; !unwritten_.empty(); unwritten_.pop_back()) {
    if (!forced && emitter_.sink().congested()) return false;
    write(unwritten_.back());
  }
  unwritten_.shrink_to_fit();
  return true;
}

void Statistics::write(const Row& row) {
  const wire_row_key row_key = row_key_of(row.key);
  const Series& series = table_.series()[row_key.series];
  const Counts& growth = row.growth;
  event::Stats stats{.provider = series.provider,
                     .name = series.name,
                     .interval_ns = interval_ns_,
                     .count = growth.count,
                     .is_span = series.is_span,
                     .sum_ns = growth.sum_ns,
                     .p50_ns = percentile(growth.buckets, 50),
                     .p99_ns = percentile(growth.buckets, 99),
                     .unfinished = growth.unfinished,
                     .buckets = growth.buckets};
  std::string key;
  if (series.split_by) stats.by = by_;
  if (series.split_by && row_key.kind != WIRE_ROW_OTHER) {
    key = key_text(row_key, *series.split_by);
    stats.key = Text{key, row_key.kind == WIRE_ROW_CUT ? ValueState::truncated : ValueState::whole};
  }
  if (emitter_.emit(began_ns_, stats) != emit::Fate::lost) return;
  const std::uint64_t hits = table_.lose_row(row_key.series, growth.count, growth.unfinished);
  emitter_.losses().add(LossStage::output, hits - 1);  // the emitter has counted the line as one
}

}  // namespace proctap::hits
