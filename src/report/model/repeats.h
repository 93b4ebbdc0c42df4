// Jobs that share a target each write its process events. This tells the copies from the first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <utility>

#include "report/model/runs.h"

namespace proctap::report {

class Repeats {
 public:
  // Jobs may each take the time of an event for themselves.
  static constexpr std::int64_t kToleranceNs = 100'000'000;
  // A copy that comes more than this many process events after the first is not recognised.
  static constexpr std::size_t kRemembered = 100'000;

  // Whether another job has told of this event already. Never true of a hit. `runs` must have been
  // given the event.
  bool is_repeat(const Event& event, const Runs& runs);

 private:
  using Told = std::multimap<std::pair<std::size_t, Moment>, JobSet>;  // by a hash and the time

  Told told_;
  std::deque<Told::iterator> oldest_first_;
};

}  // namespace proctap::report
