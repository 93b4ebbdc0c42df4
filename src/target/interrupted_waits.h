// Spares a held thread the EINTR that only ptrace would give it.
//
// The kernel drops an ignored signal, such as SIGCHLD, unless the thread is ptraced. Then the
// signal wakes it, and a few calls, epoll_wait among them, fail with EINTR and are not restarted.
// Here such a call is repeated. That starts its timeout afresh, so it is followed with
// PTRACE_SYSCALL, interrupted at its first deadline, and given the result of a timeout. No argument
// is changed, so if the tracer dies, the wait only lasts longer.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "hold_wire.h"
#include "target/procfs.h"

namespace proctap::target {

class InterruptedWaits {
 public:
  // The thread has stopped for `signal`, or for ptrace's own sake if that is 0.
  void on_signal(Pid tid, int signal, const hold_note& note);
  // It has stopped at the entry or the exit of a call.
  void on_call(Pid tid);
  // Until its next stop, its deadline does not count.
  void on_group_stop(Pid tid);
  void forget(Pid tid) { waits_.erase(tid); }

  // Whether the thread must be resumed with PTRACE_SYSCALL.
  [[nodiscard]] bool follows(Pid tid) const { return waits_.contains(tid); }
  // UINT64_MAX if there is none.
  [[nodiscard]] std::uint64_t next_deadline() const;
  void interrupt_overdue(std::uint64_t now);

 private:
  struct Wait {
    enum class State : std::uint8_t { interrupted, to_be_repeated, waiting };

    State state = State::interrupted;
    std::uint64_t deadline_ns = UINT64_MAX;
    std::int64_t timeout_result = 0;
    bool is_group_stopped = false;
  };

  std::unordered_map<Pid, Wait> waits_;
};

}  // namespace proctap::target
