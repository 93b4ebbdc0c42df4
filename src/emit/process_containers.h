// Which container each process is in, so that every event about it can say so.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/owned_container.h"

namespace proctap::emit {

class ProcessContainers {
 public:
  void set(const Process& process, SharedContainer container) {
    if (container) {
      entries_[key_of(process)] = {std::move(container)};
    } else {
      entries_.erase(key_of(process));
    }
    last_key_ = {};
  }

  // The process is no target any more. It stays known for a while, since a `gap` or a `detach` can
  // follow its end.
  void release(const Process& process) {
    const auto entry = entries_.find(key_of(process));
    if (entry == entries_.end() || std::exchange(entry->second.is_released, true)) return;
    released_.push_back(entry->first);
    if (released_.size() <= kReleasedKept) return;
    const auto oldest = entries_.find(released_.front());
    if (oldest != entries_.end() && oldest->second.is_released) entries_.erase(oldest);
    released_.pop_front();
    last_key_ = {};
  }

  // Quick while no container is known, and for the process that was asked about last.
  const SharedContainer& of(const Process& process) {
    const Key key = key_of(process);
    if (entries_.empty()) return none_;
    if (key != last_key_) {
      const auto entry = entries_.find(key);
      last_key_ = key;
      last_ = entry != entries_.end() ? entry->second.container : nullptr;
    }
    return last_;
  }

  // When the oldest known process in any of these containers began; the end of time if none is.
  [[nodiscard]] std::uint64_t first_start_in(const std::set<std::string, std::less<>>& ids) const {
    std::uint64_t first = UINT64_MAX;
    for (const auto& [key, entry] : entries_) {
      if (ids.contains(entry.container->id)) first = std::min(first, key.second);
    }
    return first;
  }

  // Fills in the container of the process that an event's body is about, if it is about one.
  template <typename Body>
  void stamp(Body& body) {
    if constexpr (requires { body.container; }) {
      if (const SharedContainer& container = of(body)) body.container = container->view();
    } else if constexpr (requires { body.has_value(); }) {
      if (body) stamp(*body);
    } else if constexpr (requires { body.process; }) {
      stamp(body.process);
    } else if constexpr (requires { body.marker; }) {
      stamp(body.marker);
    } else if constexpr (requires { body.armed; }) {
      stamp(body.armed);
    }
  }

 private:
  using Key = std::pair<std::int32_t, std::uint64_t>;
  struct Entry {
    SharedContainer container;
    bool is_released = false;
  };
  static constexpr std::size_t kReleasedKept = 4096;

  static Key key_of(const Process& process) { return {process.pid, process.start_ns}; }

  std::map<Key, Entry> entries_;
  std::deque<Key> released_;
  std::optional<Key> last_key_;
  SharedContainer last_;
  const SharedContainer none_;
};

}  // namespace proctap::emit
