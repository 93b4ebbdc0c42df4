#include "report/model/charts.h"

#include <algorithm>

#include "base/value_text.h"
#include "report/model/event_values.h"
#include "report/model/postgresql.h"
#include "report/model/ranking.h"

namespace proctap::report {
namespace {

template <typename Map>
std::size_t halve_longest_chart(Map& charts) {
  const auto length = [](const auto& row) { return row.second.bars().size(); };
  return std::ranges::max_element(charts, {}, length)->second.halve();
}

ChartBar bar_of(const event::Stats& stats, Moment end, bool is_sliver) {
  const auto length = std::min<std::uint64_t>(stats.interval_ns, kMaxNanoseconds);
  return {.begin = end - static_cast<Moment>(length),
          .end = end,
          .count = stats.count,
          .sum_ns = stats.sum_ns,
          .unfinished = stats.unfinished,
          .sum = stats.sum,
          .max_ns = stats.buckets.empty() ? 0 : stats.buckets.back().upper_ns,
          .p50_ns = stats.p50_ns,
          .p99_ns = stats.p99_ns,
          .is_sliver = is_sliver};
}

ChartKey chart_key_of(const event::Stats& stats, ChartName name) {
  ChartKey key{.name = std::move(name), .text = key_of(stats), .shape = shape_of(stats)};
  if (stats.by.find(',') == std::string_view::npos) return key;
  for (const NamedText& part : stats.keys) {
    key.values.emplace_back(valid_utf8(part.name), text_of(part.value));
  }
  return key;
}

}  // namespace

void ChartBar::add(const ChartBar& other) {
  is_sliver = is_sliver && other.is_sliver;
  begin = std::min(begin, other.begin);
  end = std::max(end, other.end);
  count += other.count;
  sum_ns += other.sum_ns;
  unfinished += other.unfinished;
  __builtin_add_overflow(sum, other.sum, &sum);  // it wraps, as the kernel's sum does
  max_ns = std::max(max_ns, other.max_ns);
  p50_ns = p99_ns = 0;
}

std::size_t Chart::add(const ChartBar& bar) {
  weight_ += std::max(bar.sum_ns, bar.count);
  const auto [place, is_new] = bars_.try_emplace(bar.end >> step_bits_, bar);
  if (!is_new) place->second.add(bar);
  return is_new ? 1 : 0;
}

std::size_t Chart::halve() {
  const std::size_t before = bars_.size();
  // No step holds times on both sides of zero, so two bars may be the fewest.
  while (bars_.size() > std::max<std::size_t>(before / 2, 2)) {
    ++step_bits_;
    weight_ = 0;
    for (const auto& [step, bar] : std::exchange(bars_, {})) add(bar);
  }
  return before - bars_.size();
}

void Charts::add(const event::Stats& stats, std::string_view job, Moment end) {
  ChartName name{marker_name(stats.provider, stats.name), valid_utf8(job), valid_utf8(stats.by),
                 valid_utf8(stats.sum_of), stats.is_span};
  if (wholes_.size() >= kMostCharts && !wholes_.contains(name)) {
    name = {std::string(Markers::kOtherName), "", "", "", stats.is_span};
  }
  const ChartBar bar = bar_of(stats, end, !slivers_[name.job].rate_of(stats, end));
  whole_bars_ += wholes_[name].add(bar);
  if (whole_bars_ > most_bars_) whole_bars_ -= halve_longest_chart(wholes_);
  if (!name.by.empty()) add_key(chart_key_of(stats, std::move(name)), bar);
}

void Charts::add_key(ChartKey key, const ChartBar& bar) {
  if (keys_.size() >= kMostCharts && !keys_.contains(key)) {
    keys_dropped_ +=
        make_room(keys_, kMostCharts, [](const auto& row) { return row.second.weight(); });
    key_bars_ = 0;
    for (const auto& [kept, chart] : keys_) key_bars_ += chart.bars().size();
  }
  key_bars_ += keys_[std::move(key)].add(bar);
  if (key_bars_ > most_bars_) key_bars_ -= halve_longest_chart(keys_);
}

}  // namespace proctap::report
