// Whether the slices of one track nest, as trace viewers require.
#pragma once

#include <cstddef>
#include <vector>

#include "report/model/moment.h"

namespace proctap::report {

class Nesting {
 public:
  // Takes a slice unless it could cross one taken before. Slices come in the order of their ends.
  bool admit(Moment begin, Moment end) {
    if (!outermost_.empty() && end < outermost_.back().end) return false;
    std::size_t kept = outermost_.size();
    while (kept > 0 && outermost_[kept - 1].begin >= begin) --kept;
    if (kept > 0 && outermost_[kept - 1].end > begin) return false;
    outermost_.resize(kept);
    outermost_.push_back({begin, end});
    // Joining the oldest two bounds the memory. At worst it refuses a slice that would have fit.
    if (outermost_.size() > kRemembered) {
      outermost_[1].begin = outermost_[0].begin;
      outermost_.erase(outermost_.begin());
    }
    return true;
  }

 private:
  static constexpr std::size_t kRemembered = 64;
  struct Slice {
    Moment begin, end;
  };
  std::vector<Slice> outermost_;
};

}  // namespace proctap::report
