// Waiting for a congested sink where the ring cannot be its buffer: in a scan, and at the end.
#pragma once

#include <atomic>
#include <cstdint>

#include "attach/arming.h"
#include "emit/emitter.h"

namespace proctap::trace {

class SinkWait {
 public:
  SinkWait(const std::atomic<bool>& stopping, attach::Arming& arming, emit::Emitter& emitter)
      : stopping_(stopping), arming_(arming), emitter_(emitter) {}

  // From now on the sink may take as long as it likes, unless the tracer is told to stop.
  void lift_limit() { unlimited_ = true; }

  // Waits a little, and keeps files armed meanwhile. False once that is no use: the sink is closed,
  // or has long taken nothing.
  bool pause();

 private:
  const std::atomic<bool>& stopping_;
  attach::Arming& arming_;
  emit::Emitter& emitter_;
  bool unlimited_ = false;
  // The last pause, the events that had been written by then, and when those last grew.
  std::uint64_t paused_ns_ = 0, written_ = 0, progress_ns_ = 0;
};

}  // namespace proctap::trace
