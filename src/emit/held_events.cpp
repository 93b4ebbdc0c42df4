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

HeldEvents::Held HeldEvents::pop() {
  Held held = std::move(events_.front());
  events_.pop_front();
  size_ -= size_of(held);
  if (!held.stack) return held;
  EventBody& body = held.event.get().body;
  auto* span = std::get_if<event::Span>(&body);
  event::Marker& marker = span != nullptr ? span->marker : std::get<event::Marker>(body);
  frames_.clear();
  marker.stack_truncated = !held.stack->append_frames(frames_);
  marker.stack = frames_;
  return held;
}

}  // namespace proctap::emit
