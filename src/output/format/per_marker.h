// What a sink derives from a marker once and uses at every hit.
#pragma once

#include <memory>
#include <vector>

#include "proctap/marker.h"

namespace proctap::output {

// `Derived` is constructed from a MarkerInfo.
template <typename Derived>
class PerMarker {
 public:
  Derived& operator[](const MarkerInfo& info) {
    if (info.id >= known_.size() || !known_[info.id]) [[unlikely]] {
      derive(info);
    }
    return *known_[info.id];
  }

 private:
  [[gnu::noinline]] void derive(const MarkerInfo& info) {
    if (info.id >= known_.size()) known_.resize(info.id + 1);
    known_[info.id] = std::make_unique<Derived>(info);
  }

  std::vector<std::unique_ptr<Derived>> known_;
};

}  // namespace proctap::output
