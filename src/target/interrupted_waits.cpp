#include "target/interrupted_waits.h"

#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "base/clock.h"
#include "target/tracee.h"

namespace proctap::target {
namespace {

#ifdef __x86_64__
constexpr bool kStopShowsCall = true;
#else
constexpr bool kStopShowsCall = false;  // only the note does
#endif

// What a call returns when its time is up. None unless its EINTR means that it has done nothing.
std::optional<std::int64_t> timeout_result_of(std::int64_t call) {
  switch (call) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_getevents: return 0;
    case SYS_io_uring_enter: return -ETIME;
    case SYS_connect: return -EINPROGRESS;
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    // The rest fail so on a socket that has a timeout.
    case SYS_accept:
    case SYS_accept4:
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice: return -EAGAIN;
    default: return {};
  }
}

}  // namespace

void InterruptedWaits::on_signal(Pid tid, int signal, const hold_note& note) {
  auto registers = Registers::of(tid);
  if (!registers) return;
  const auto is_handled = [&] { return signal != 0 && has_handler(tid, signal); };
  const auto known = waits_.find(tid);
  if (known != waits_.end()) known->second.is_group_stopped = false;
  if (known != waits_.end() && known->second.state == Wait::State::to_be_repeated) {
    if (!is_handled()) return;
    registers->undo_repeat(-EINTR);
    return forget(tid);
  }

  if (registers->result() != -EINTR) return forget(tid);
  // The note may be left from an earlier wait, whose signal another thread took.
  const bool is_noted = note.cause == HOLD_INTERRUPTION && note.call == registers->call() &&
                        registers->has_arguments(std::bit_cast<CallArguments>(note.arguments));
  const auto timeout_result = timeout_result_of(registers->call());
  if (!timeout_result || !(kStopShowsCall || is_noted) || is_handled()) return forget(tid);

  Wait& wait = waits_[tid];
  wait.state = Wait::State::to_be_repeated;
  wait.timeout_result = *timeout_result;
  if (is_noted && note.deadline_ns != 0) {
    wait.deadline_ns = std::min<std::uint64_t>(wait.deadline_ns, note.deadline_ns);
  }
  registers->repeat_call(note.arguments[0]);
}

void InterruptedWaits::on_call(Pid tid) {
  const auto known = waits_.find(tid);
  if (known == waits_.end()) return;
  Wait& wait = known->second;
  if (wait.state == Wait::State::to_be_repeated && wait.deadline_ns != UINT64_MAX) {
    wait.state = Wait::State::waiting;
    return;
  }
  auto registers = wait.state == Wait::State::waiting ? Registers::of(tid) : std::nullopt;
  if (registers && registers->result() == -EINTR) {
    wait.state = Wait::State::interrupted;
    if (boot_now() < wait.deadline_ns) return;
    registers->set_result(wait.timeout_result);
  }
  waits_.erase(known);
}

void InterruptedWaits::on_group_stop(Pid tid) {
  if (const auto known = waits_.find(tid); known != waits_.end()) {
    known->second.is_group_stopped = true;
  }
}

std::uint64_t InterruptedWaits::next_deadline() const {
  std::uint64_t next = UINT64_MAX;
  for (const auto& [tid, wait] : waits_) {
    if (!wait.is_group_stopped) next = std::min(next, wait.deadline_ns);
  }
  return next;
}

void InterruptedWaits::interrupt_overdue(std::uint64_t now) {
  for (const auto& [tid, wait] : waits_) {
    if (wait.state == Wait::State::waiting && wait.deadline_ns <= now) {
      ptrace_request(PTRACE_INTERRUPT, tid);
    }
  }
}

}  // namespace proctap::target
