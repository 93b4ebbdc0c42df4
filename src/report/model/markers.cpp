#include "report/model/markers.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <utility>

#include "base/value_text.h"
#include "report/model/ranking.h"

namespace proctap::report {
namespace {

constexpr int kSignificantBits = 8;
constexpr std::size_t kMostModules = 4;

template <typename Map>
auto& row_for(Map& rows, std::string name) {
  if (rows.size() >= Markers::kMaxNames && !rows.contains(name)) name = Markers::kOtherName;
  return rows[std::move(name)];
}

void add_module(Modules& modules, std::string_view module) {
  if (module.empty() || modules.size() >= kMostModules || modules.contains(module)) return;
  modules.insert(clipped(module, NAME_MAX));
}

auto& row_of_hit(auto& rows, auto& recent, const MarkerInfo& info) {
  auto& [id, row] = recent.at(info.id % recent.size());
  if (row == nullptr || id != info.id) {
    id = info.id;
    row = &row_for(rows, marker_name(info.provider, info.name));
    add_module(row->modules, info.module);
  }
  return *row;
}

}  // namespace

void Histogram::add(std::uint64_t nanoseconds, std::uint64_t count) {
  if (count == 0) return;
  const int dropped = std::max(64 - std::countl_zero(nanoseconds) - kSignificantBits, 0);
  Bucket& bucket = buckets_[nanoseconds >> dropped << dropped];
  bucket.count += count;
  bucket.longest = std::max(bucket.longest, nanoseconds);
  count_ += count;
}

std::optional<std::uint64_t> Histogram::percentile(unsigned percent) const {
  const std::uint64_t rank = count_ / 100 * percent + (count_ % 100 * percent + 99) / 100;
  std::uint64_t below = 0;
  for (const auto& [floor, bucket] : buckets_) {
    below += bucket.count;
    if (below >= rank) return bucket.longest;
  }
  return std::nullopt;
}

std::optional<double> Slivers::rate_of(const event::Stats& stats, Moment time) {
  if (std::exchange(time_, time) != time || stats.interval_ns != interval_ns_) {
    earlier_ns_ = std::exchange(interval_ns_, stats.interval_ns);
  }
  if (interval_ns_ < (earlier_ns_ > 1 ? earlier_ns_ / 2 : kShortestNs)) return std::nullopt;
  return static_cast<double>(stats.count) * 1e9 / static_cast<double>(interval_ns_);
}

bool Markers::write(const Event& event) {
  if (const auto* const marker = std::get_if<event::Marker>(&event.body)) {
    ++row_of_hit(counts, recent_counts_, *marker->info).count;
  } else if (const auto* const span = std::get_if<event::Span>(&event.body)) {
    add_span(*span);
  } else if (const auto* const stats = std::get_if<event::Stats>(&event.body)) {
    add_stats(*stats);
  } else if (const auto* const summary = std::get_if<event::Summary>(&event.body)) {
    add_summary(*summary);
  }
  return true;
}

void Markers::add_span(const event::Span& span) {
  const event::Marker& marker = span.marker;
  const std::uint64_t duration = span.duration_ns;
  SpanTotals& totals = row_of_hit(spans, recent_spans_, *marker.info);
  if (span.unfinished) {
    ++totals.unfinished;
  } else {
    ++totals.count;
    totals.sum_ns += duration;
    totals.durations.add(duration);
  }
  SlowSpans& longest = span.unfinished ? unfinished : slowest;
  if (longest.size() >= slowest_kept_) {
    if (longest.empty() || duration <= longest.rbegin()->first) return;
    longest.erase(std::prev(longest.end()));
  }
  longest.emplace(
      duration, SlowSpan{marker_name(marker), processes_.current(), marker.tid,
                         runs_.now() - static_cast<std::int64_t>(duration), arguments_of(marker)});
}

void Markers::add_stats(const event::Stats& stats) {
  const std::string name = marker_name(stats.provider, stats.name);
  if (stats.is_span) {
    SpanTotals& totals = row_for(spans, name);
    totals.count += stats.count;
    totals.unfinished += stats.unfinished;
    totals.sum_ns += stats.sum_ns;
    totals.from_buckets = true;
    for (const Bucket& bucket : stats.buckets) totals.durations.add(bucket.upper_ns, bucket.count);
  } else {
    row_for(counts, name).count += stats.count;
  }
  const std::optional<double> rate = slivers_.rate_of(stats, runs_.now());
  if (!stats.by.empty() || !stats.sum_of.empty()) add_key(stats, name, rate);
}

void Markers::add_key(const event::Stats& stats, std::string name, std::optional<double> rate) {
  KeyRows& rows = stats.is_span ? span_keys : marker_keys;
  keys_dropped += make_room(rows, kMaxKeys, [](const auto& row) { return row.second.weight(); });
  const auto [row, is_new] =
      rows.try_emplace({std::move(name), key_text(stats), valid_utf8(stats.sum_of)});
  KeyTotals& totals = row->second;
  if (is_new) {
    totals.by = valid_utf8(stats.by);
    totals.value = key_of(stats);
    for (const NamedText& key : stats.keys) {
      totals.keys.emplace_back(valid_utf8(key.name), text_of(key.value));
    }
  }
  totals.count += stats.count;
  totals.unfinished += stats.unfinished;
  // It wraps around as the kernel's does.
  totals.sum = static_cast<std::int64_t>(static_cast<std::uint64_t>(totals.sum) +
                                         static_cast<std::uint64_t>(stats.sum));
  totals.peak_per_s = std::max(totals.peak_per_s, rate);
  if (stats.is_span) totals.sum_ns = totals.sum_ns.value_or(0) + stats.sum_ns;
  if (!stats.buckets.empty()) {
    totals.max_ns = std::max(totals.max_ns.value_or(0), stats.buckets.back().upper_ns);
  }
}

void Markers::add_summary(const event::Summary& summary) {
  for (const MarkerHits& marker : summary.hits) {
    auto& known = row_for(counts, marker_name(marker.provider, marker.name)).hits;
    MarkerTotals::Hits& hits = known ? *known : known.emplace(MarkerTotals::Hits{});
    hits.fired += marker.fired;
    hits.filtered += marker.filtered;
    hits.lost += marker.lost;
  }
}

}  // namespace proctap::report
