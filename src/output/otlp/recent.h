// A table of processes whose size is bounded, although an `exit` can be hidden or lost.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <unordered_map>

#include "output/otlp/ids.h"

namespace proctap::output::otlp {

inline constexpr std::size_t kMostRunning = 16'384;
// Lines about a process can follow its `exit`: a gap, or the hits of a dump.
inline constexpr std::size_t kMostEnded = 1024;

// Beyond the limits, it forgets those that were used longest ago.
template <typename Value>
class Recent {
 public:
  struct Entry {
    std::uint64_t key = 0;
    bool has_ended = false;
    Value value{};
  };

  // Null if it is not known. Finding a process counts as a use.
  Entry* find(const Id& id) {
    const auto found = by_key_.find(id.span());
    if (found == by_key_.end()) return nullptr;
    if (!found->second->has_ended) running_.splice(running_.end(), running_, found->second);
    return &*found->second;
  }

  // Enters it as running, in place of what was known.
  Value& add(const Id& id, Value value) {
    if (const auto old = by_key_.find(id.span()); old != by_key_.end()) {
      (old->second->has_ended ? ended_ : running_).erase(old->second);
    }
    if (running_.size() == kMostRunning) forget_first(running_);
    by_key_[id.span()] = running_.insert(running_.end(), {id.span(), false, std::move(value)});
    return running_.back().value;
  }

  void end(const Id& id) {
    const auto found = by_key_.find(id.span());
    if (found == by_key_.end() || found->second->has_ended) return;
    if (ended_.size() == kMostEnded) forget_first(ended_);
    found->second->has_ended = true;
    ended_.splice(ended_.end(), running_, found->second);
  }

  // Forgets one, an ended one if there is any. False if it is empty.
  bool shrink() {
    if (by_key_.empty()) return false;
    forget_first(ended_.empty() ? running_ : ended_);
    return true;
  }

  void for_each(auto visit) {
    for (Entry& entry : ended_) visit(entry);
    for (Entry& entry : running_) visit(entry);
  }

 private:
  void forget_first(std::list<Entry>& entries) {
    by_key_.erase(entries.front().key);
    entries.pop_front();
  }

  std::list<Entry> running_, ended_;
  std::unordered_map<std::uint64_t, typename std::list<Entry>::iterator> by_key_;
};

}  // namespace proctap::output::otlp
