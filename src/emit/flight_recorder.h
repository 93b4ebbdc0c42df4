// --flight: keeps markers and spans in memory, and gives them up only for a dump.
//
// Each process has a history. A hit leaves it in one of three ways, and so is counted once: it is
// too old, its history is the largest while memory is short, or a dump takes it. The last hit of a
// living process never grows too old, since it says what a process did before it hung; only that
// process's end dumps it then. Unfinished spans do not take its place, since that end makes them.
//
// Dumps spend an allowance, counted in the recorder's own bytes, so that a trigger which keeps
// firing cannot turn the recorder into a plain trace. A part of the allowance is left for crashes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "emit/dump.h"
#include "emit/triggers.h"

namespace proctap::emit {

class FlightRecorder {
 public:
  struct Taken {
    std::unique_ptr<Dump> dump;  // never null
    bool is_whole = true;        // false if the allowance did not cover all that was kept
  };

  // A time of 0 turns it off. What no longer fits is discarded.
  void configure(std::uint64_t time_ns, std::size_t size, std::uint64_t now);
  [[nodiscard]] bool is_on() const { return time_ns_ != 0; }

  // As HitQueue::push. `container` is that of the hit's process.
  void keep(std::uint64_t boot_ns, const event::Marker& marker, const event::Span* span,
            const SharedStack& stack, const Tally& tally,
            const SharedContainer& container = nullptr);

  // `process` is the one that set the trigger off, or null.
  Taken take(Trigger trigger, const Process* process, std::uint64_t now);

  // The process is no target any more.
  void release(const Process& process);
  void discard_old(std::uint64_t now);

  // The bytes of the histories, and of the dumps that are not yet written.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  using Key = std::pair<std::int32_t, std::uint64_t>;
  struct History {
    HitQueue hits;
    std::size_t counted_size = 0;  // in `size_` and `by_size_`
    std::size_t unfinished = 0;    // spans that have come since any other hit
    bool is_released = false;
  };
  using Histories = std::map<Key, History>;

  static Key key_of(const Process& process) { return {process.pid, process.start_ns}; }
  [[nodiscard]] bool is_old(const History& history, std::uint64_t now) const {
    return history.hits.oldest_ns() + time_ns_ < now;
  }
  void discard_old(History& history, std::size_t fewest, std::uint64_t now) const;
  void make_room(const History* newest);
  Histories::iterator recount(Histories::iterator history);
  Histories::iterator move_to(Dump& dump, Histories::iterator history);
  double allowance_for(Trigger trigger, std::uint64_t now);

  std::uint64_t time_ns_ = 0;
  std::size_t limit_ = 0, size_ = 0;
  Histories histories_;  // none is empty
  Histories::iterator last_used_ = histories_.end();
  std::set<std::pair<std::size_t, Key>> by_size_;
  std::size_t kept_size_ = 0;  // of the histories alone
  double spent_ = 0;           // of the allowance
  std::uint64_t spent_ns_ = 0;
};

}  // namespace proctap::emit
