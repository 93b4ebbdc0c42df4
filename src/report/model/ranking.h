// Picking the largest of many, in bounded memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace proctap::report {

// Pointers to the `most` items with the highest score, the highest first. Ties keep their order.
template <typename Items, typename Score>
auto highest(const Items& items, std::size_t most, Score score) {
  std::vector<const typename Items::value_type*> ranked;
  ranked.reserve(items.size());
  for (const auto& item : items) ranked.push_back(&item);
  std::ranges::stable_sort(ranked, [&](auto* a, auto* b) { return score(*a) > score(*b); });
  ranked.resize(std::min(most, ranked.size()));
  return ranked;
}

// Once a map has `limit` rows, drops the half with the lower scores. Returns how many went.
template <typename Map, typename Score>
std::size_t make_room(Map& rows, std::size_t limit, Score score) {
  if (rows.size() < limit) return 0;
  Map kept;
  for (const auto* row : highest(rows, limit / 2, score)) kept.insert(*row);
  rows.swap(kept);
  return kept.size() - rows.size();
}

}  // namespace proctap::report
