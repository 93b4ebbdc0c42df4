#include "report/model/sample.h"

#include <algorithm>

#include "report/model/markers.h"

namespace proctap::report {
namespace {

// Looks random, so that a workload's own period cannot bias the sample, yet gives the same page
// for the same recording.
std::uint64_t scrambled(std::uint64_t number) {
  for (int round = 0; round < 3; ++round) {
    number *= 0x9E3779B97F4A7C15U;
    number ^= number >> 29U;
  }
  return number >> 1U;
}

std::size_t cost_of(const Hit& hit) { return Sample::kHitCost + hit.details.size(); }

}  // namespace

void Sample::offer(Key key, Hit hit, const std::function<std::string()>& details) {
  if (series_.size() >= Markers::kMaxNames && !series_.contains(key)) {
    key.second = Markers::kOtherName;
  }
  const bool lasts = key.first == Kind::span || key.first == Kind::gap;
  Series& series = series_[std::move(key)];
  ++series.seen;
  hit.rank = lasts ? static_cast<std::uint64_t>(hit.duration) : scrambled(series.seen);
  if (hit.rank < series.floor) return;
  hit.details = details();
  hit.details.shrink_to_fit();
  series.cost += cost_of(hit);
  cost_ += cost_of(hit);
  series.kept.push_back(std::move(hit));
  while (cost_ > budget_) halve_largest();
}

void Sample::halve_largest() {
  Series& series = std::ranges::max_element(series_, {}, [](const auto& row) {
                     return row.second.cost;
                   })->second;
  const auto middle = series.kept.begin() + std::ssize(series.kept) / 2;
  std::ranges::nth_element(series.kept, middle, std::greater<>(), &Hit::rank);
  series.floor = middle->rank + 1;
  for (auto hit = middle; hit != series.kept.end(); ++hit) {
    series.cost -= cost_of(*hit);
    cost_ -= cost_of(*hit);
  }
  series.kept.erase(middle, series.kept.end());
}

}  // namespace proctap::report
