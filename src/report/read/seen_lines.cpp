#include "report/read/seen_lines.h"

#include <algorithm>
#include <utility>

namespace proctap::report {

bool SeenLines::switch_to_run(std::string_view id) {
  if (const auto done = std::exchange(open_, std::nullopt)) {
    std::uint64_t& last = runs_[current_].ranges[done->first];
    last = std::max(last, done->last);
  }
  const std::size_t next =
      id.empty() ? runs_.size()
                 : run_by_id_.try_emplace(std::string(id), runs_.size()).first->second;
  if (next == runs_.size()) runs_.emplace_back();
  return std::exchange(current_, next) != next;
}

bool SeenLines::add(std::uint64_t seq) {
  Run& run = runs_[current_];
  open_ = Range{open_ ? open_->first : seq, seq};
  if (auto after = run.ranges.upper_bound(seq);
      after != run.ranges.begin() && seq <= std::prev(after)->second) {
    // Ranges that overlap are joined, so that the nearest one always has the answer.
    open_->first = std::min(open_->first, std::prev(after)->first);
    if (std::prev(after)->first > open_->first) {
      std::uint64_t& last = run.ranges[open_->first];
      last = std::max(last, std::prev(after)->second);
      run.ranges.erase(std::prev(after));
    }
    return false;
  }
  ++run.lines;
  run.next_seq = std::max(run.next_seq, seq + 1);
  return true;
}

std::uint64_t SeenLines::missing() const {
  std::uint64_t missing = 0;
  for (const Run& run : runs_) missing += run.next_seq - std::min(run.next_seq, run.lines);
  return missing;
}

}  // namespace proctap::report
