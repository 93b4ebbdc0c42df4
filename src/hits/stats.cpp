#include "hits/stats.h"

#include <fmt/core.h>

#include <algorithm>

namespace proctap::hits {
namespace {

std::string bytes_of(const wire_row_key& key) {
  return {reinterpret_cast<const char*>(&key), sizeof(key)};
}

// For spans, `count` becomes the sum of the buckets.
wire_row difference(const wire_row& now, const wire_row& before) {
  wire_row growth{now.count - before.count, now.sum_ns - before.sum_ns,
                  now.unfinished - before.unfinished};
  for (std::size_t i = 0; i < WIRE_BUCKETS; ++i) {
    growth.buckets[i] = now.buckets[i] - before.buckets[i];
    growth.count += growth.buckets[i];
  }
  return growth;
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
  const bool has_row = maps_.rows().find(key).has_value();
  ++given_up_[bytes_of(has_row ? key : wire_row_key{.series = key.series})];
}

std::vector<Statistics::Row> Statistics::take_growth() {
  // Markers that are not split need no row: their count of hits is all there is.
  const std::vector<wire_hits> hits = by_.empty() ? table_.kernel_hits() : std::vector<wire_hits>();
  std::vector<Row> rows;
  maps_.rows().for_each([&](const wire_row_key& key, wire_row total) {
    const std::string bytes = bytes_of(key);
    const Series& series = table_.series()[key.series];
    if (by_.empty() && !series.is_span) total.count = hits[series.marker].counted;
    if (const auto more = given_up_.find(bytes); more != given_up_.end())
      total.unfinished += more->second;
    if (total.count + total.sum_ns + total.unfinished == 0) return;
    wire_row& before = reported_[bytes];
    const Row row{key, difference(total, before)};
    if (row.growth.count + row.growth.unfinished == 0) return;
    rows.push_back(row);
    before = total;
  });
  return rows;
}

void Statistics::report(std::uint64_t now) {
  std::vector<Row> rows = take_growth();
  // Within a series the largest count comes first, and the "other" row last.
  std::ranges::sort(rows, {}, [](const Row& row) {
    return std::tuple(row.key.series, row.key.kind == WIRE_ROW_OTHER, ~row.growth.count,
                      row.key.words[0]);
  });
  for (const Row& row : rows) write(row, now);
  began_ns_ = now;
}

void Statistics::write(const Row& row, std::uint64_t now) {
  const Series& series = table_.series()[row.key.series];
  std::vector<Bucket> buckets;
  for (std::size_t i = 0; i < WIRE_BUCKETS; ++i) {
    if (row.growth.buckets[i] > 0) buckets.push_back({bucket_limit(i), row.growth.buckets[i]});
  }
  event::Stats stats{.provider = series.provider,
                     .name = series.name,
                     .interval_ns = now - began_ns_,
                     .count = row.growth.count,
                     .is_span = series.is_span,
                     .sum_ns = row.growth.sum_ns,
                     .p50_ns = percentile(buckets, 50),
                     .p99_ns = percentile(buckets, 99),
                     .unfinished = row.growth.unfinished,
                     .buckets = buckets};
  std::string key;
  if (series.split_by) stats.by = by_;
  if (series.split_by && row.key.kind != WIRE_ROW_OTHER) {
    key = key_text(row.key, *series.split_by);
    stats.key = Text{key, row.key.kind == WIRE_ROW_CUT ? ValueState::truncated : ValueState::whole};
  }
  emitter_.emit(now, stats);
}

}  // namespace proctap::hits
