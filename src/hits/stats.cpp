#include "hits/stats.h"

#include <malloc.h>

#include <algorithm>

#include "base/histogram.h"
#include "base/joined.h"

namespace proctap::hits {
namespace {

constexpr std::size_t kRowsWorthTrimming = 16384;

// What makes a row busy: its total time, or else its sum, or else its count. Less is busier.
auto rank_of(const auto& counts) {
  const std::uint64_t magnitude = std::min(counts.sum, 0 - counts.sum);
  return std::tuple(~counts.sum_ns, ~magnitude, ~counts.count, ~counts.unfinished);
}

}  // namespace

std::uint64_t bucket_limit(std::size_t bucket) {
  return bucket < 4 ? bucket : ((std::uint64_t{5} + bucket % 4) << (bucket / 4 - 1)) - 1;
}

void Statistics::Counts::add(const Counts& more) {
  count += more.count;
  sum += more.sum;
  sum_ns += more.sum_ns;
  unfinished += more.unfinished;
  for (const Bucket& bucket : more.buckets) add_bucket(buckets, bucket);
}

Statistics::Statistics(const Options& options, kernel::MarkerMaps& maps, MarkerTable& table,
                       emit::Emitter& emitter)
    : names_(key_names(options.by)),
      by_(joined(names_, ",")),
      sum_of_(options.sum),
      keys_written_(options.max_keys),
      keys_counted_(kernel::keys_counted(options)),
      maps_(maps),
      table_(table),
      emitter_(emitter) {}

void Statistics::end_interval(std::uint64_t now) {
  if (unwritten_.empty() && !ends_ns_) ends_ns_ = now;
}

bool Statistics::write_rows(bool forced) {
  const bool is_collected = collect(forced);
  for (; !unwritten_.empty(); unwritten_.pop_back()) {
    if (!forced && emitter_.sink().congested()) return false;
    write(unwritten_.back().key(), unwritten_.back().mapped());
  }
  const bool were_many = unwritten_.capacity() >= kRowsWorthTrimming;
  unwritten_.shrink_to_fit();
  if (were_many) ::malloc_trim(0);
  return is_collected;
}

// False if it has to wait for a hit.
bool Statistics::collect(bool forced) {
  if (!switch_ && !ends_ns_ && !maps_.rows().is_crowded() && given_up_.size() < keys_counted_)
    return true;
  do {
    if (!switch_) switch_ = switch_sides();
    if (!maps_.rows().has_switched() && !forced) return false;
    take_old_side(*switch_);
    if (switch_->ends_interval) close_interval(std::exchange(ends_ns_, {}).value_or(began_ns_));
    switch_.reset();
  } while (ends_ns_);
  return true;
}

// A span's text is stored at its start, and needed at its end. One that this search misses has
// either ended on the old side, or begun since the search did, so that its text is still to be
// taken.
Statistics::Switch Statistics::switch_sides() {
  Switch made{ends_ns_.has_value(), std::exchange(given_up_, {})};
  if (!texts_.empty()) {
    maps_.open_spans().for_each([&](const wire_span_key&, const wire_open_span& open) {
      for (std::size_t i = 0; i < WIRE_KEYS; ++i) {
        if (open.row.key.kinds[i] >= WIRE_KEY_TEXT) made.open_texts.insert(open.row.key.values[i]);
      }
    });
  }
  maps_.rows().switch_sides();
  return made;
}

void Statistics::take_old_side(const Switch& made) {
  for (auto& [digest, text] : texts_) text.is_new = false;
  maps_.rows().take_texts(texts_);
  static constexpr std::array<__u64, 1> kOne{1};
  for (const wire_row_key& key : made.given_up) add({.key = key, .counts = kOne});
  maps_.rows().take_counts([this](const kernel::RowPart& part) { add(part); });

  const bool has_spans = std::ranges::any_of(table_.series(), &Series::is_span);
  std::erase_if(texts_, [&](const auto& entry) {
    return !has_spans || !(entry.second.is_new || made.open_texts.contains(entry.first));
  });
}

void Statistics::add(const kernel::RowPart& part) {
  const auto container_key = [this](std::size_t position, std::string_view id) {
    const bool by_name = container_name_ && !id.empty() && names_[position] == "container";
    return by_name ? container_name_(id) : std::string(id);
  };
  Counts& counts = rows_[RowId(part.key, texts_, table_.series()[part.key.series], container_key)];
  counts.sum += part.sum;
  counts.sum_ns += part.sum_ns;
  for (std::size_t position = part.first; const std::uint64_t count : part.counts) {
    const bool is_unfinished = position == 0 && table_.series()[part.key.series].is_span;
    (is_unfinished ? counts.unfinished : counts.count) += count;
    if (position != 0 && count != 0)
      add_bucket(counts.buckets, {bucket_limit(position - 1), count});
    ++position;
  }
  if (rows_.size() > keys_counted_ / 2 * 3 + table_.series().size()) keep_busiest(keys_counted_);
}

// The series take turns, so that one with many keys leaves rows to the others.
void Statistics::keep_busiest(std::size_t count) {
  struct Place {
    const Rows::value_type* row;
    std::uint32_t series;
    std::uint32_t in_series = 0;
  };
  if (rows_.size() <= count) return;
  std::vector<Place> places;
  for (const Rows::value_type& row : rows_) {
    if (row.first.is_keyed()) places.push_back({&row, row.first.series()});
  }
  if (places.size() <= count) return;
  std::ranges::sort(places, {}, [](const Place& place) {
    return std::tuple_cat(std::tuple(place.series), rank_of(place.row->second),
                          std::tie(place.row->first));
  });
  for (std::size_t i = 1; i < places.size(); ++i) {
    if (places[i].series == places[i - 1].series) places[i].in_series = places[i - 1].in_series + 1;
  }
  std::ranges::stable_sort(places, {}, &Place::in_series);
  for (const Place& place : std::span(places).subspan(count)) {
    const Rows::node_type row = rows_.extract(place.row->first);
    rows_[RowId(place.series)].add(row.mapped());
  }
}

void Statistics::close_interval(std::uint64_t end_ns) {
  interval_ns_ = end_ns - std::exchange(began_ns_, end_ns);
  const std::vector<Series>& all = table_.series();
  // Markers that are neither split nor summed need no row: their count of hits is all there is.
  if (names_.empty() && sum_of_.empty()) {
    const std::vector<wire_hits> hits = table_.kernel_hits();
    reported_hits_.resize(all.size());
    for (std::uint32_t series = 0; series < all.size(); ++series) {
      const std::uint64_t total = all[series].is_span ? 0 : hits[all[series].marker].counted;
      const std::uint64_t before = std::exchange(reported_hits_[series], total);
      if (total != before) rows_[RowId(series)].count = total - before;
    }
  }
  keep_busiest(keys_written_);
  unwritten_.reserve(rows_.size());
  while (!rows_.empty()) unwritten_.push_back(rows_.extract(rows_.begin()));
  rows_ = Rows();
  // Markers come before spans. Within each the busiest row is first, and the "other" rows are last.
  std::ranges::sort(unwritten_, std::ranges::greater(), [&](const Rows::node_type& row) {
    const Series& series = all[row.key().series()];
    return std::tuple_cat(std::tuple(series.is_span, series.is_split && !row.key().is_keyed()),
                          rank_of(row.mapped()), std::tie(row.key()));
  });
}

void Statistics::write(const RowId& id, const Counts& counts) {
  const Series& series = table_.series()[id.series()];
  event::Stats stats{.provider = series.provider,
                     .name = series.name,
                     .interval_ns = interval_ns_,
                     .count = counts.count,
                     .is_span = series.is_span,
                     .sum_ns = counts.sum_ns,
                     .p50_ns = percentile(counts.buckets, 50),
                     .p99_ns = percentile(counts.buckets, 99),
                     .unfinished = counts.unfinished,
                     .buckets = counts.buckets,
                     .sum = static_cast<std::int64_t>(counts.sum)};
  if (series.is_split) stats.by = by_;
  if (series.has_sum) stats.sum_of = sum_of_;

  const std::vector<RowId::Value> values = id.values();
  std::vector<NamedText> keys;
  std::vector<std::string_view> texts;
  ValueState state = ValueState::whole;
  for (const RowId::Value& value : values) {
    keys.push_back({names_[value.position], {value.text, value.state}});
    texts.push_back(value.text);
    if (value.state == ValueState::truncated) state = value.state;
  }
  const std::string key = joined(texts, ",");
  stats.keys = keys;
  if (id.is_keyed()) stats.key = Text{key, state};

  if (emitter_.emit(began_ns_, stats) != emit::Fate::lost) return;
  const std::uint64_t hits = table_.lose_row(id.series(), counts.count, counts.unfinished);
  emitter_.losses().add(LossStage::output, hits - 1);  // the emitter has counted the line as one
}

}  // namespace proctap::hits
