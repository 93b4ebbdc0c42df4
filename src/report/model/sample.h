// The markers and spans that an HTML page has room for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>

#include "report/model/moment.h"

namespace proctap::report {

struct Hit {
  std::size_t process = 0;  // ProcessRecord::index
  std::int32_t tid = 0;
  Moment begin = 0;
  std::int64_t duration = 0;
  std::uint64_t rank = 0;  // the higher, the more worth keeping
  std::string details{};   // JSON
};

// The hits of one name.
struct Series {
  std::uint64_t seen = 0;
  std::uint64_t floor = 0;  // the lowest rank that is still taken
  std::size_t cost = 0;
  std::deque<Hit> kept;  // a vector would need three times the room while it grows
};

// Keeps everything until its budget is spent. Then it halves whichever series costs most, so rare
// names stay whole. Of spans and gaps the longest stay; of other hits, an even random share.
class Sample {
 public:
  enum class Kind : std::uint8_t {
    marker,
    span,
    lost,
    gap,
    warning,
    signal,
    exec_failed,
    dump,
    run
  };
  using Key = std::pair<Kind, std::string>;

  // What a hit costs beside its details.
  static constexpr std::size_t kHitCost = 64;

  explicit Sample(std::size_t budget) : budget_(budget) {}

  // `details` is called only for a hit that is taken.
  void offer(Key key, Hit hit, const std::function<std::string()>& details);

  [[nodiscard]] const std::map<Key, Series>& series() const { return series_; }

 private:
  void halve_largest();

  std::size_t budget_;
  std::size_t cost_ = 0;
  std::map<Key, Series> series_;
};

}  // namespace proctap::report
