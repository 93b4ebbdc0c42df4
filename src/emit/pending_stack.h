// A stack whose frames another thread works out.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "proctap/event.h"

namespace proctap::emit {

// Only the event loop's thread calls it, and no call waits.
class PendingStack {
 public:
  virtual ~PendingStack() = default;

  // The bytes that it holds.
  [[nodiscard]] virtual std::size_t size() const = 0;
  // Says that the frames will be needed.
  virtual void request() = 0;
  // False while it is worth waiting for them.
  virtual bool is_ready() = 0;
  // Appends what is known so far, and returns whether that is the whole stack. The frames' texts
  // are valid for as long as this object.
  virtual bool append_frames(std::vector<Frame>& frames) const = 0;
};

using SharedStack = std::shared_ptr<PendingStack>;

}  // namespace proctap::emit
