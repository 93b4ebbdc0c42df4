// Events that wait so that their order is kept: for a stack, their own or an earlier event's, or
// behind a dump, which is written at the pace of the sink.
#pragma once

#include <deque>
#include <memory>

#include "base/owned_event.h"
#include "emit/dump.h"
#include "emit/pending_stack.h"
#include "emit/tally.h"

namespace proctap::emit {

class HeldEvents {
 public:
  struct Held {
    OwnedEvent event;
    SharedStack stack;             // may be null
    Tally count;                   // may be empty
    std::unique_ptr<Dump> then{};  // hits that come straight after it; may be null
  };

  [[nodiscard]] bool empty() const { return events_.empty(); }
  // Whether more had better wait in the ring.
  [[nodiscard]] bool is_crowded() const { return size_ > kCrowded; }
  // Hits leave the last part to other events, as they do in the ring.
  [[nodiscard]] bool has_room(bool for_hit) const { return size_ < (for_hit ? kMostHits : kMost); }

  void push(Held held);
  [[nodiscard]] const Event& oldest() const { return events_.front().event.get(); }
  // Whether the oldest has its stack, or needs none.
  [[nodiscard]] bool is_ready() const;
  // The oldest, with as much of its stack as is known. Its frames are valid until the next call.
  Held pop();

 private:
  void put_next_in_front(std::unique_ptr<Dump> dump, const Event& previous);

  static constexpr std::size_t kCrowded = std::size_t{8} << 20U;
  static constexpr std::size_t kMostHits = std::size_t{64} << 20U;
  static constexpr std::size_t kMost = std::size_t{80} << 20U;

  std::deque<Held> events_;
  std::size_t size_ = 0;
  std::vector<Frame> frames_;
};

}  // namespace proctap::emit
