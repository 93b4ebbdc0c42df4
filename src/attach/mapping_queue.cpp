#include "attach/mapping_queue.h"

#include <algorithm>

namespace proctap::attach {
namespace {

// Between two calls of drop_stale(), which a stalled sink can put off for ever.
constexpr std::size_t kMostEvents = 16384;
constexpr std::uint64_t kCpuCheckInterval = kSecond;
constexpr std::uint64_t kCpuCheckIntervalInDoubt = 20 * kMillisecond;

}  // namespace

Result<> MappingQueue::open(bool keeps_anonymous) {
  keeps_anonymous_ = keeps_anonymous;
  Result<> opened = side_band_.open();
  is_open_ = bool(opened);
  filled_ns_ = cpus_checked_ns_ = cpus_sound_ns_ = clock_.now();
  return opened;
}

void MappingQueue::close() {
  side_band_.close();
  is_open_ = false;
  queues_.clear();
  lost_since_.reset();
}

void MappingQueue::fill(bool is_last) {
  if (!std::exchange(is_open_, is_open_ && !is_last)) return;
  const auto lose = [this](std::uint64_t since) {
    lost_since_ = std::min(since, lost_since_.value_or(since));
    lost_until_ns_ = clock_.now();
  };
  const std::uint64_t previous = std::exchange(filled_ns_, clock_.now());
  std::vector<kernel::MappingEvent> events;
  if (!side_band_.read(events)) lose(previous);
  if (is_last || filled_ns_ >= cpus_checked_ns_ +
                                   (doubts_cpus_ ? kCpuCheckIntervalInDoubt : kCpuCheckInterval)) {
    if (side_band_.renew_cpus()) lose(cpus_sound_ns_);
    cpus_sound_ns_ = std::exchange(cpus_checked_ns_, filled_ns_);
    doubts_cpus_ = false;
  }

  // A JIT can make very many. They are no reason to drop the news of files, which would be a gap.
  std::erase_if(events, [this](const kernel::MappingEvent& event) {
    return event.is_anonymous() &&
           (!keeps_anonymous_ ||
            ++anonymous_ >
                (processes_.find(event.pid) != nullptr ? 16 * kMostEvents : kMostEvents));
  });
  kept_ += static_cast<std::size_t>(
      std::ranges::count(events, false, &kernel::MappingEvent::is_anonymous));
  if (kept_ > kMostEvents) {
    // Among these are the targets that the ring has yet to announce.
    std::erase_if(queues_, [&](const auto& entry) { return !processes_.find(entry.first); });
    lost_until_ns_ = filled_ns_;
    kept_ = 0;
  }
  for (kernel::MappingEvent& event : events) {
    if (with_news_.empty() || with_news_.back() != event.pid) with_news_.push_back(event.pid);
    // The CPUs' buffers are read one after another, so an event can come after a later one.
    auto& queue = queues_[event.pid];
    const auto place = std::ranges::upper_bound(queue, event.time, {}, &kernel::MappingEvent::time);
    queue.insert(place, std::move(event));
  }
}

std::vector<kernel::MappingEvent> MappingQueue::take(Pid pid, std::uint64_t until) {
  const auto found = queues_.find(pid);
  if (found == queues_.end()) return {};
  auto& queue = found->second;
  const auto end = std::ranges::find_if(
      queue, [&](const auto& event) { return event.is_exec || event.time > until; });
  std::vector<kernel::MappingEvent> taken(std::move_iterator(queue.begin()),
                                          std::move_iterator(end));
  queue.erase(queue.begin(), end);
  if (queue.empty()) queues_.erase(found);
  return taken;
}

void MappingQueue::drop(Pid pid, std::uint64_t until) {
  const auto found = queues_.find(pid);
  if (found == queues_.end()) return;
  std::erase_if(found->second, [&](const auto& event) { return event.time <= until; });
  with_news_.push_back(pid);
}

bool MappingQueue::skip_to_exec(Pid pid, std::uint64_t time) {
  std::optional<std::uint64_t> began;
  if (const auto found = queues_.find(pid); found != queues_.end()) {
    for (const kernel::MappingEvent& event : found->second) {
      if (event.is_exec && event.time <= time) began = event.time;
    }
  }
  if (began) drop(pid, *began);
  doubts_cpus_ |= !began;
  return began.has_value();
}

std::vector<target::Pid> MappingQueue::drop_stale(std::uint64_t before) {
  std::vector<Pid> stale;
  for (const auto& [pid, queue] : queues_) {
    if (!queue.empty() && queue.front().time < before) stale.push_back(pid);
  }
  for (const Pid pid : stale) drop(pid, before);
  std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
  kept_ = anonymous_ = 0;
  return stale;
}

}  // namespace proctap::attach
