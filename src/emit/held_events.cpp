#include "emit/held_events.h"

namespace proctap::emit {
namespace {

std::size_t size_of(const HeldEvents::Held& held) {
  return sizeof(held) + held.event.size() + (held.stack ? held.stack->size() : 0);
}

}  // namespace

void HeldEvents::push(Held held) {
  if (held.stack) held.stack->request();
  size_ += size_of(held);
  events_.push_back(std::move(held));
}

bool HeldEvents::is_ready() const {
  const SharedStack& stack = events_.front().stack;
  return !stack || stack->is_ready();
}

// A dump is unpacked one hit at a time.
void HeldEvents::put_next_in_front(std::unique_ptr<Dump> dump, const Event& previous) {
  const std::uint64_t boot_ns = dump->oldest_ns();
  HitQueue::Hit hit = dump->oldest();
  const auto later_ns = static_cast<std::int64_t>(boot_ns - previous.boot_ns);
  OwnedEvent event({boot_ns, previous.unix_ns + later_ns, hit.body});
  dump->pop();
  events_.push_front({std::move(event), std::move(hit.stack), hit.tally, std::move(dump)});
  size_ += size_of(events_.front());
}

HeldEvents::Held HeldEvents::pop() {
  Held held = std::move(events_.front());
  events_.pop_front();
  size_ -= size_of(held);
  if (held.then && held.then->count() > 0)
    put_next_in_front(std::move(held.then), held.event.get());
  if (!held.stack) return held;
  EventBody& body = held.event.get().body;
  frames_.clear();
  const bool is_whole = held.stack->append_frames(frames_);
  if (auto* exit = std::get_if<event::Exit>(&body)) {
    exit->fault->stack = frames_;
    exit->fault->stack_truncated = !is_whole;
    return held;
  }
  auto* span = std::get_if<event::Span>(&body);
  event::Marker& marker = span != nullptr ? span->marker : std::get<event::Marker>(body);
  marker.stack_truncated = !is_whole;
  marker.stack = frames_;
  return held;
}

}  // namespace proctap::emit
