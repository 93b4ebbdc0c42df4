// Holds a launched command, with ptrace, at each moment that it gains code, until that is armed.
//
// A thread of its own is the ptrace tracer. ptrace stops a held thread at forks, execs and signals,
// but not at system calls. For the rest, StopRequests raises a harmless signal in a thread that has
// mapped code, and the stop for that signal, which is then swallowed, is the moment to arm it.
//
// The holder lets go of all by ending: the kernel then detaches every thread without interrupting
// it, exactly as it does if proctap is killed. It lets go of one process alone when another ptrace
// tracer wants it, when it would lose a privilege, or when HeldProcesses says so.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "proctap/options.h"
#include "target/held_processes.h"
#include "target/interrupted_waits.h"
#include "target/launch.h"
#include "target/privileged_exec.h"
#include "target/stop_requests.h"

namespace proctap::target {

class Hold {
 public:
  // All are called in the holding thread.
  struct Callbacks {
    std::function<HoldAnswer(const HoldQuestion&)> ask;
    // The process and its later children are about to run unheld; with a pid of 0, all are.
    // False if the trace has ended.
    std::function<bool(Pid, const std::optional<Error>& warning)> letting_go;
    std::function<void()> stopped;  // the command waits for a debugger
  };

  // Call it before Launch::release.
  static Result<std::unique_ptr<Hold>> begin(Launch& launch, const Options& options,
                                             StopRequests& requests, Callbacks callbacks);
  ~Hold();
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  static constexpr std::string_view kPrivilegeNeedsIt = "it would lose its privilege";
  // The warning for a program that is not held, or no longer.
  static Error warning_for(const std::string& program, std::string_view reason);

 private:
  // A signal of StopRequests that has yet to stop its thread.
  struct Raised {
    int signal = 0;
    std::optional<hold_note> note{};  // to act on at the thread's next stop
    bool blocks_continue = false;     // SIGCONT is unblocked only until then
  };

  Hold(Launch& launch, const Options& options, StopRequests& requests, Callbacks callbacks);
  void run(std::promise<Result<>> started);
  Result<> seize();
  void await_unblocked();
  bool handle_next(int wait_flags);
  void review(std::uint64_t now);

  void on_stop(Pid tid, int status);
  void on_signal(Pid tid, int signal);
  void on_trap_request(Pid tid);
  void on_clone(Pid tid, bool is_process);
  void on_exec(Pid tid);
  void on_system_call(Pid tid);
  void on_end(Pid tid);
  void on_new_code(Pid tid, const hold_note& note);
  void follow_loader(Pid tid);
  bool survives_trap(Pid tid);
  void make_way_for_tracer(Pid tid, const hold_note& note);
  void keep_privilege(Pid tid);

  HoldAnswer ask(const HoldQuestion& question);
  [[nodiscard]] Pid owner_of(Pid tid) const;
  void resume(Pid tid, int signal = 0);
  void let_go(Pid pid, std::string_view reason);
  void forget(Pid tid);
  void resume_waiting(std::uint64_t now);
  void leave_stopped();

  Launch& launch_;
  const Command command_;
  StopRequests& requests_;
  const Callbacks callbacks_;
  HeldProcesses processes_;
  InterruptedWaits waits_;
  std::unordered_map<Pid, Raised> raised_;
  // The threads in these two stop at each system call.
  std::unordered_map<Pid, ExecArguments> execs_;  // each to be made in place of the next call
  std::unordered_map<Pid, Mapping> loaders_;      // until a call comes from other code
  std::unordered_set<Pid> leaving_;               // threads that are detached at their next stop
  std::vector<Pid> waiting_;                      // threads that stay stopped until those have gone
  std::uint64_t waiting_until_ns_ = UINT64_MAX, review_ns_ = UINT64_MAX;
  std::atomic<bool> ending_ = false, done_ = false;
  std::thread thread_;
};

}  // namespace proctap::target
