#include "hits/stats.h"

#include <doctest/doctest.h>

namespace proctap::hits {
namespace {

TEST_CASE("buckets leave no gap, and none is wider than a quarter of its start") {
  CHECK(bucket_limit(3) == 3);
  CHECK(bucket_limit(7) == 7);
  CHECK(bucket_limit(8) == 9);
  CHECK(bucket_limit(35) == 1023);
  for (std::size_t bucket = 5; bucket < WIRE_BUCKETS; ++bucket) {
    const std::uint64_t start = bucket_limit(bucket - 1) + 1;
    REQUIRE(bucket_limit(bucket) >= start);
    REQUIRE(bucket_limit(bucket) - start < start / 4);
  }
}

TEST_CASE("a percentile is the limit of the bucket that reaches it") {
  const std::array buckets{Bucket{10, 50}, Bucket{20, 49}, Bucket{30, 1}};
  CHECK(percentile(buckets, 50) == 10);
  CHECK(percentile(buckets, 51) == 20);
  CHECK(percentile(buckets, 99) == 20);
  CHECK(percentile(buckets, 100) == 30);
  CHECK(percentile({}, 50) == 0);
}

}  // namespace
}  // namespace proctap::hits
