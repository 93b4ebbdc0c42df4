#include "emit/flight_recorder.h"

#include <algorithm>

#include "base/clock.h"

namespace proctap::emit {
namespace {

// In multiples of the recorder's size, of which one comes back in each kRefill.
constexpr double kAllowance = 3;
constexpr double kAllowanceForCrashes = 4;
constexpr std::uint64_t kRefill = 3600 * kSecond;

}  // namespace

void FlightRecorder::configure(std::uint64_t time_ns, std::size_t size, std::uint64_t now) {
  time_ns_ = time_ns;
  limit_ = is_on() ? size : 0;
  make_room(nullptr);
  discard_old(now);
}

void FlightRecorder::keep(std::uint64_t boot_ns, const event::Marker& marker,
                          const event::Span* span, const SharedStack& stack, const Tally& tally,
                          const SharedContainer& container) {
  const Key key = key_of(marker.process);
  if (last_used_ == histories_.end() || last_used_->first != key) {
    last_used_ = histories_.find(key);
    if (last_used_ == histories_.end()) {
      last_used_ = histories_.emplace(key, History{HitQueue(marker.process)}).first;
    }
  }
  History& history = last_used_->second;
  history.hits.set_container(container);
  history.hits.push(boot_ns, marker, span, stack, tally);
  history.unfinished = span != nullptr && span->unfinished ? history.unfinished + 1 : 0;
  if (history.hits.size() == history.counted_size) return;
  recount(last_used_);
  make_room(&history);
}

// The last hit of `newest` stays, even if dumps that wait for the output take all of the memory.
void FlightRecorder::make_room(const History* newest) {
  while (size_ > limit_ && !by_size_.empty()) {
    const auto largest = histories_.find(by_size_.rbegin()->second);
    History& history = largest->second;
    const std::size_t fewest = &history == newest ? 1 : 0;
    if (history.hits.count() == fewest) return;
    while (history.hits.count() > fewest && history.hits.size() == history.counted_size) {
      history.hits.discard();
    }
    recount(largest);
  }
}

// After a change of its hits. An empty history is removed. Returns the next one.
FlightRecorder::Histories::iterator FlightRecorder::recount(Histories::iterator history) {
  auto& [key, kept] = *history;
  const std::size_t size = kept.hits.count() == 0 ? 0 : kept.hits.size();
  if (size == kept.counted_size) return std::next(history);
  by_size_.erase({kept.counted_size, key});
  size_ += size - kept.counted_size;
  kept_size_ += size - kept.counted_size;
  kept.counted_size = size;
  if (size == 0) {
    last_used_ = histories_.end();
    return histories_.erase(history);
  }
  by_size_.emplace(size, key);
  return std::next(history);
}

void FlightRecorder::release(const Process& process) {
  if (const auto history = histories_.find(key_of(process)); history != histories_.end()) {
    history->second.is_released = true;
  }
}

void FlightRecorder::discard_old(History& history, std::size_t fewest, std::uint64_t now) const {
  while (history.hits.count() > fewest && is_old(history, now)) history.hits.discard();
}

void FlightRecorder::discard_old(std::uint64_t now) {
  for (auto next = histories_.begin(); next != histories_.end(); next = recount(next)) {
    History& history = next->second;
    discard_old(history, history.is_released ? 0 : 1 + history.unfinished, now);
  }
}

double FlightRecorder::allowance_for(Trigger trigger, std::uint64_t now) {
  const auto size = static_cast<double>(limit_);
  if (now > spent_ns_) {
    const auto passed = static_cast<double>(now - std::exchange(spent_ns_, now));
    spent_ = std::max(0.0, spent_ - size * passed / kRefill);
  }
  return size * (trigger == Trigger::crash ? kAllowanceForCrashes : kAllowance) - spent_;
}

FlightRecorder::Histories::iterator FlightRecorder::move_to(Dump& dump,
                                                            Histories::iterator history) {
  size_ += history->second.hits.size();  // which the dump takes off again
  dump.add(std::exchange(history->second.hits, HitQueue({})));
  return recount(history);
}

FlightRecorder::Taken FlightRecorder::take(Trigger trigger, const Process* process,
                                           std::uint64_t now) {
  const double allowance = allowance_for(trigger, now);
  const auto fits = [&](std::size_t size) { return static_cast<double>(size) <= allowance; };
  const bool is_whole = trigger == Trigger::signal || fits(kept_size_);
  auto dump = std::make_unique<Dump>(size_);
  const std::size_t before = size_ - kept_size_;

  const bool is_end = trigger == Trigger::crash || trigger == Trigger::exit;
  if (const auto own = is_end ? histories_.find(key_of(*process)) : histories_.end();
      own != histories_.end()) {
    HitQueue& hits = own->second.hits;
    discard_old(own->second, 1 + own->second.unfinished, now);
    while (hits.count() > 1 && !fits(hits.size())) hits.discard();
    move_to(*dump, own);
  }
  for (auto next = histories_.begin(); is_whole && next != histories_.end();) {
    History& history = next->second;
    discard_old(history, 1, now);
    next = is_old(history, now) ? recount(next) : move_to(*dump, next);
  }
  // A crash loop runs up no debt: each end still writes its last hit.
  if (trigger != Trigger::signal) {
    spent_ += std::min(static_cast<double>(size_ - kept_size_ - before), std::max(allowance, 0.0));
  }
  return {std::move(dump), is_whole};
}

}  // namespace proctap::emit
