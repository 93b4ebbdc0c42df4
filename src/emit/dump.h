// The hits that a trigger has taken out of the flight recorder, until they are written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

#include "emit/hit_queue.h"

namespace proctap::emit {

// Gives the hits of all its processes in the order of their times.
class Dump {
 public:
  // `memory` counts the bytes of the queues that are added, until they are freed here.
  explicit Dump(std::size_t& memory) : memory_(memory) {}
  Dump(const Dump&) = delete;
  Dump& operator=(const Dump&) = delete;
  ~Dump() = default;

  void add(HitQueue hits) {
    hits.request_stacks();
    count_ += hits.count();
    const std::uint64_t oldest = hits.oldest_ns();
    queues_.emplace(oldest, std::move(hits));
  }

  [[nodiscard]] std::size_t count() const { return count_; }

  // These need a hit to be left, and are those of HitQueue.
  [[nodiscard]] std::uint64_t oldest_ns() const { return queues_.begin()->first; }
  HitQueue::Hit oldest() { return queues_.begin()->second.oldest(); }
  void pop() {
    auto node = queues_.extract(queues_.begin());
    HitQueue& hits = node.mapped();
    memory_ -= hits.size();
    hits.pop();
    --count_;
    if (hits.count() == 0) return;
    memory_ += hits.size();
    node.key() = hits.oldest_ns();
    queues_.insert(std::move(node));
  }

 private:
  std::size_t& memory_;
  std::multimap<std::uint64_t, HitQueue> queues_;  // by the time of their oldest hits
  std::size_t count_ = 0;
};

}  // namespace proctap::emit
