// A copy of an event that owns all that its views point at. A MarkerInfo lasts for the whole run,
// and is not copied.
#pragma once

#include <cstddef>
#include <vector>

#include "proctap/event.h"

namespace proctap {

class OwnedEvent {
 public:
  explicit OwnedEvent(const Event& event);
  OwnedEvent(OwnedEvent&&) = default;
  OwnedEvent& operator=(OwnedEvent&&) = default;

  Event& get() { return event_; }
  [[nodiscard]] const Event& get() const { return event_; }
  // The bytes that it holds besides its own.
  [[nodiscard]] std::size_t size() const { return storage_.size(); }

 private:
  Event event_;
  std::vector<std::byte> storage_;
};

}  // namespace proctap
