// The kernel's side of a hold: programs that make a held thread stop when it matters, and leave a
// note that says why.
#pragma once

#include "hold_wire.h"
#include "proctap/error.h"
#include "target/procfs.h"

namespace proctap::target {

class StopRequests {
 public:
  virtual ~StopRequests() = default;

  // For the threads that the calling thread ptraces.
  virtual Result<> begin() = 0;
  virtual void end() = 0;

  // Its cause is HOLD_NO_CAUSE if the thread has none.
  virtual hold_note take_note(Pid tid) = 0;

  // No thread need stop for this code again.
  virtual void mark_plain(const hold_code& code) = 0;
  virtual void stop_at_relocation(bool wanted) = 0;
  // At a refused ptrace, and at an EINTR among several threads. It slows every system call on the
  // machine.
  virtual void stop_at_failed_calls(bool wanted) = 0;
};

}  // namespace proctap::target
