#include "report/model/self_time.h"

#include <algorithm>

#include "report/model/ranking.h"

namespace proctap::report {
namespace {

constexpr std::size_t kShortList = 512;
constexpr std::uint64_t kResolution = 64;
constexpr std::size_t kMostEntries = 500'000;
constexpr std::size_t kMostThreads = 50'000;

}  // namespace

std::uint64_t SelfTime::of(const event::Span& span, std::uint64_t end_ns) {
  if (size_ >= kMostEntries || threads_.size() >= kMostThreads) forget_quiet_threads();
  Thread& thread = threads_[{span.marker.process.start_ns, span.marker.tid}];
  std::vector<Unclaimed>& list = thread.unclaimed;
  size_ -= list.size();
  if (end_ns < thread.last_end_ns) list.clear();  // another run, or another boot
  thread.last_end_ns = end_ns;

  const std::uint64_t begin_ns = end_ns - std::min(end_ns, span.duration_ns);
  std::uint64_t own_ns = span.duration_ns;
  for (; !list.empty() && list.back().begin_ns >= begin_ns; list.pop_back()) {
    own_ns -= std::min(own_ns, list.back().duration_ns);
  }
  list.push_back({begin_ns, span.duration_ns, 1});
  if (list.size() >= std::max(kShortList, thread.join_at)) join_old_neighbours(thread);
  if (list.capacity() > 4 * list.size() + 16) list.shrink_to_fit();
  size_ += list.size();
  return own_ns;
}

// An entry may stand for 1/kResolution of the spans that came after it.
void SelfTime::join_old_neighbours(Thread& thread) {
  std::vector<Unclaimed> joined;  // the newest first
  std::uint64_t later = 0;
  for (; !thread.unclaimed.empty(); thread.unclaimed.pop_back()) {
    const Unclaimed& older = thread.unclaimed.back();
    if (!joined.empty() && joined.back().spans + older.spans <= later / kResolution) {
      Unclaimed& both = joined.back();
      both = {older.begin_ns, older.duration_ns + both.duration_ns, older.spans + both.spans};
    } else {
      later += joined.empty() ? 0 : joined.back().spans;
      joined.push_back(older);
    }
  }
  thread.unclaimed.assign(joined.rbegin(), joined.rend());
  thread.join_at = joined.size() + kShortList;
}

void SelfTime::forget_quiet_threads() {
  make_room(threads_, threads_.size(), [](const auto& row) { return row.second.last_end_ns; });
  size_ = 0;
  for (const auto& [id, thread] : threads_) size_ += thread.unclaimed.size();
}

}  // namespace proctap::report
