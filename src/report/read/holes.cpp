#include "report/read/holes.h"

#include <algorithm>

namespace proctap::report {

// Within a dump a line is older than those before it, so the times around a hole can be reversed.
void Holes::add(std::uint64_t seq, std::int64_t time) {
  if (seq != next_seq_) is_unbroken_ = false;
  if (seq >= next_seq_) {
    latest_time_ = std::max(latest_time_, time);
    add_hole(next_seq_, {seq, {std::min(last_time_, time), latest_time_}});
    next_seq_ = seq + 1;
    last_time_ = time;
    return;
  }
  auto around = holes_.upper_bound(seq);
  if (around == holes_.begin() || seq >= (--around)->second.end) return;
  const auto [first, hole] = *around;
  holes_.erase(around);
  missing_ -= hole.end - first;
  add_hole(first, {seq, {std::min(hole.time.since, time), time}});
  add_hole(seq + 1, {hole.end, {time, std::max(hole.time.until, time)}});
}

void Holes::add_hole(std::uint64_t first, Hole hole) {
  if (first == hole.end || !window_.overlaps(hole.time.since, hole.time.until)) return;
  missing_ += hole.end - first;
  if (holes_.size() < kMostHoles) holes_.emplace(first, hole);
}

}  // namespace proctap::report
