// What a ptrace tracer can do with one of its threads. All but the first group need the thread to
// be stopped, and do nothing if it has been killed meanwhile.
#pragma once

#include <sys/ptrace.h>
#include <sys/user.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <optional>

#include "target/procfs.h"

namespace proctap::target {

// False, with errno set, on failure.
bool ptrace_request(__ptrace_request what, Pid tid, std::uintptr_t data = 0);
// Whether the calling thread is its tracer.
bool is_tracee(Pid tid);
Pid process_of(Pid tid);
bool has_handler(Pid tid, int signal);
// Whether it is running, or waits only for a disk or its tracer.
bool is_busy(Pid tid);
// Whether `tid` is the thread that `viewer`, in its own pid namespace, knows as `number`.
bool is_known_as(Pid tid, Pid viewer, Pid number);
// The code of its dynamic loader; none for a static program.
std::optional<Mapping> loader_of(Pid tid);

// From now on wait() does not report the stop, and its signal is dropped if the tracer dies.
void consume_stop(Pid tid);
// The new thread at a fork or a clone; the former id at an exec.
Pid event_message(Pid tid);
bool signal_is_from_kernel(Pid tid);
// Returns whether it was blocked before.
bool set_blocked(Pid tid, int signal, bool blocked);
std::optional<std::uint64_t> read_word(Pid tid, std::uint64_t address);
bool is_entering_call(Pid tid);

using CallArguments = std::array<std::uint64_t, 5>;

// A copy of a thread's registers. Each change is written back at once.
class Registers {
 public:
  // None for a 32-bit thread.
  static std::optional<Registers> of(Pid tid);

  [[nodiscard]] std::uint64_t stack() const;
  [[nodiscard]] std::uint64_t next_instruction() const;
  // The system call that it is in or returns from, and what that returns.
  [[nodiscard]] std::int64_t call() const;
  [[nodiscard]] std::int64_t result() const;
  void set_result(std::int64_t result);
  // Whether that call has these arguments, as far as the registers still tell.
  [[nodiscard]] bool has_arguments(const CallArguments& arguments) const;

  // At the entry of a call: makes another in its place.
  void replace_call(std::int64_t call, const std::array<std::uint64_t, 3>& arguments);
  // At the stop for a signal: makes the call from which it returns once more.
  void repeat_call(std::uint64_t first_argument);
  // Takes that back, at the stop for a signal that has a handler.
  void undo_repeat(std::int64_t result);

  // At the stop for a breakpoint's SIGTRAP.
  [[nodiscard]] std::uint64_t breakpoint() const;
  void jump(std::uint64_t address);

 private:
  explicit Registers(Pid tid) : tid_(tid) {}
  void store();

  Pid tid_;
  user_regs_struct values_{};
};

}  // namespace proctap::target
