// The histograms of `stats` events: buckets in ascending order, without the empty ones.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "proctap/event.h"

namespace proctap {

inline void add_bucket(std::vector<Bucket>& buckets, Bucket more) {
  const auto at = std::ranges::lower_bound(buckets, more.upper_ns, {}, &Bucket::upper_ns);
  if (at != buckets.end() && at->upper_ns == more.upper_ns) {
    at->count += more.count;
  } else {
    buckets.insert(at, more);
  }
}

inline constexpr std::size_t kLastDoubling = 63;

// The exponent of the least power of two that holds the bucket.
inline std::size_t doubling_of(const Bucket& bucket) {
  const std::uint64_t below = std::max<std::uint64_t>(bucket.upper_ns, 1) - 1;
  return std::min<std::size_t>(std::bit_width(below), kLastDoubling);
}

// The limit of the bucket in which the given share of the count is reached; 0 if there is none.
inline std::uint64_t percentile(std::span<const Bucket> buckets, unsigned percent) {
  std::uint64_t total = 0;
  for (const Bucket& bucket : buckets) total += bucket.count;
  std::uint64_t below = 0;
  for (const Bucket& bucket : buckets) {
    below += bucket.count;
    if (below * 100 >= total * percent) return bucket.upper_ns;
  }
  return 0;
}

}  // namespace proctap
