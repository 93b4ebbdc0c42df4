#include "target/hold.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include "base/errors.h"
#include "target/alarm.h"
#include "target/tracee.h"

namespace proctap::target {
namespace {

constexpr int kSystemCallStop = SIGTRAP | 0x80;
constexpr std::uint64_t kQuickReview = 10 * kMillisecond, kSlowReview = 100 * kMillisecond;
// A thread that is to be let go may be unable to stop, as the parent of a vfork is.
constexpr std::uint64_t kLeavingPatience = 2 * kSecond;
// The hold outlasts a repeated wait that ends this soon, which would otherwise be stretched.
constexpr std::uint64_t kShortWait = kSecond;
constexpr int kLastStops = 64;
constexpr std::chrono::microseconds kEndingPoll{200};

constexpr std::string_view kForTracer = "another ptrace tracer wants it";

bool stops_group(int signal) {
  return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

std::string executable_of(Pid tid) { return fmt::format("/proc/{}/exe", tid); }

std::string program_of(Pid pid) {
  std::error_code failed;
  const std::string path = std::filesystem::read_symlink(executable_of(pid), failed);
  return failed ? status_field(pid, "Name:") : path;
}

bool any_may_copy_code(const std::vector<std::string>& paths) {
  return std::ranges::any_of(paths,
                             [](const auto& path) { return read_habits(path).may_copy_code; });
}

}  // namespace

Hold::Hold(Launch& launch, const Options& options, StopRequests& requests, Callbacks callbacks)
    : launch_(launch),
      command_(options.command),
      requests_(requests),
      callbacks_(std::move(callbacks)),
      processes_(launch.pid(), any_may_copy_code(options.binaries)) {}

Result<std::unique_ptr<Hold>> Hold::begin(Launch& launch, const Options& options,
                                          StopRequests& requests, Callbacks callbacks) {
  std::unique_ptr<Hold> hold(new Hold(launch, options, requests, std::move(callbacks)));
  std::promise<Result<>> started;
  std::future<Result<>> answer = started.get_future();
  hold->thread_ = std::thread(&Hold::run, hold.get(), std::move(started));
  PROCTAP_TRY(answer.get());
  return hold;
}

Hold::~Hold() {
  ending_ = true;
  // The signal can come just before the thread begins to wait, so it is repeated.
  while (!done_) {
    ::pthread_kill(thread_.native_handle(), kWakeSignal);
    std::this_thread::sleep_for(kEndingPoll);
  }
  thread_.join();
}

Error Hold::warning_for(const std::string& program, std::string_view reason) {
  return {fmt::format("{} is not held any further, since {}; what it loads or starts from now on "
                      "is armed late",
                      program, reason),
          "name those files with --binary; with --no-hold nothing is held"};
}

Result<> Hold::seize() {
  PROCTAP_TRY(requests_.begin());
  unsigned options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE;
  if (!command_.no_follow) options |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
  if (ptrace_request(PTRACE_SEIZE, launch_.pid(), options)) return {};
  return system_error(
      "cannot hold the command with ptrace", errno,
      "name its files with --binary so that no early hit is missed, and add --no-hold");
}

void Hold::run(std::promise<Result<>> started) {
  Alarm alarm;
  const Result<> seized =
      alarm ? seize() : system_error("cannot make a timer for the hold", errno, "add --no-hold");
  started.set_value(seized);

  while (seized && !ending_) {
    alarm.set(std::min({review_ns_, waiting_until_ns_, waits_.next_deadline()}));
    if (!handle_next(0) && errno != EINTR) break;
    const std::uint64_t now = boot_now();
    waits_.interrupt_overdue(now);
    resume_waiting(now);
    if (now >= review_ns_) review(now);
  }
  ending_ = true;
  alarm.set(UINT64_MAX);
  if (seized) callbacks_.letting_go(0, {});
  requests_.end();
  // What has been raised by now is still swallowed.
  for (int stops = 0; stops < kLastStops && handle_next(WNOHANG); ++stops) continue;
  await_unblocked();
  done_ = true;
}

// A thread whose SIGCONT has been unblocked is about to stop, and must get its mask back.
void Hold::await_unblocked() {
  const std::uint64_t until_ns = boot_now() + kLeavingPatience;
  const auto is_unblocked = [](const auto& entry) { return entry.second.blocks_continue; };
  while (std::ranges::any_of(raised_, is_unblocked) && boot_now() < until_ns) {
    if (!handle_next(WNOHANG)) std::this_thread::sleep_for(kEndingPoll);
  }
}

bool Hold::handle_next(int wait_flags) {
  // A stop is left unconsumed, so a signal in it is still delivered if this thread dies now.
  siginfo_t info{};
  if (::waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | __WALL | __WNOTHREAD | wait_flags) != 0 ||
      info.si_pid == 0) {
    return false;
  }
  if (info.si_code == CLD_TRAPPED) {
    on_stop(info.si_pid, info.si_status);
  } else {
    on_end(info.si_pid);
  }
  return true;
}

void Hold::review(std::uint64_t now) {
  // A static program may never make the change that is waited for.
  if (processes_.need() == HoldNeed::relocations) ask({});
  const HeldProcesses::Review review = processes_.review(now);
  review_ns_ = processes_.need() == HoldNeed::files ? UINT64_MAX
               : review.any_is_starting             ? now + kQuickReview
                                                    : now + kSlowReview;
  if (waits_.next_deadline() < now + kShortWait) return;
  if (review.all_may_go) {
    const bool is_midway = !execs_.empty() || std::ranges::any_of(raised_, [](const auto& entry) {
      return entry.second.note.has_value();
    });
    // A reload may have brought new patterns.
    if (ask({}).need < HoldNeed::files && !is_midway) ending_ = true;
    return;
  }
  for (const Pid pid : review.may_go) let_go(pid, {});
}

void Hold::on_stop(Pid tid, int status) {
  const int signal = status & 0xff;
  const int event = status >> 8;
  switch (event) {
    case 0: return signal == kSystemCallStop ? on_system_call(tid) : on_signal(tid, signal);
    case PTRACE_EVENT_EXEC: return on_exec(tid);
    case PTRACE_EVENT_STOP:
      if (!stops_group(signal)) return on_trap_request(tid);
      processes_.on_stopped(tid);
      waits_.on_group_stop(tid);
      if (leaving_.contains(tid)) return resume(tid);
      ptrace_request(PTRACE_LISTEN, tid);
      return;
    default: return on_clone(tid, event != PTRACE_EVENT_CLONE);
  }
}

void Hold::on_signal(Pid tid, int signal) {
  Raised earlier;
  if (auto known = raised_.extract(tid)) earlier = known.mapped();
  const hold_note note = earlier.note ? *earlier.note : requests_.take_note(tid);
  const int raised = note.signal != 0 ? note.signal : earlier.signal;
  if (earlier.blocks_continue) set_blocked(tid, SIGCONT, true);
  // Another signal can come first, or the same one from elsewhere can have absorbed ours.
  if (raised != 0 && signal != raised) raised_[tid] = {raised};

  if ((signal == raised && signal_is_from_kernel(tid)) ||
      (signal == SIGTRAP && survives_trap(tid))) {
    consume_stop(tid);
    signal = 0;
  }
  if (signal != 0 || note.cause == HOLD_INTERRUPTION) waits_.on_signal(tid, signal, note);

  if (note.cause == HOLD_MAPPING || note.cause == HOLD_CHANGE) on_new_code(tid, note);
  if (note.cause == HOLD_UNTRACED_CLONE || note.cause == HOLD_REFUSED_PTRACE) {
    make_way_for_tracer(tid, note);
    if (signal == 0) {
      waiting_.push_back(tid);
      waiting_until_ns_ = boot_now() + kLeavingPatience;
      return;
    }
  }
  resume(tid, signal);
}

// The first stop of a new thread, and the one after PTRACE_INTERRUPT or a SIGCONT.
void Hold::on_trap_request(Pid tid) {
  const hold_note note = requests_.take_note(tid);
  if (note.signal != 0) {
    // The signal is still pending, and stops it next. A SIGCONT is unblocked for that.
    const bool blocks_continue =
        note.signal == SIGCONT && !ending_ && set_blocked(tid, SIGCONT, false);
    raised_[tid] = {note.signal, note, blocks_continue};
    ptrace_request(PTRACE_CONT, tid);
    return;
  }
  waits_.on_signal(tid, 0, note);
  const bool is_leader_to_arm = processes_.arms_each_child() && !leaving_.contains(tid) &&
                                ::syscall(SYS_tgkill, tid, tid, 0) == 0;
  if (is_leader_to_arm) ask({.pid = tid});
  resume(tid);
}

void Hold::on_clone(Pid tid, bool is_process) {
  const Pid child = event_message(tid);
  if (is_process) {
    if (is_tracee(child)) processes_.on_fork(owner_of(tid), child);
  } else if (!leaving_.contains(tid)) {
    processes_.on_thread(owner_of(tid), command_.no_follow);
  } else if (ptrace_request(PTRACE_INTERRUPT, child)) {
    leaving_.insert(child);
  }
  resume(tid);
}

void Hold::on_exec(Pid tid) {
  // A thread that execs takes its leader's id, and ptrace refuses it until this stop is consumed.
  consume_stop(tid);
  const Pid former = event_message(tid);
  const bool was_leaving = leaving_.contains(former);
  if (former != tid) requests_.take_note(former);
  forget(former);
  forget(tid);
  if (was_leaving) {
    leaving_.insert(tid);
    return resume(tid);
  }

  processes_.on_exec(tid);
  const hold_note note = requests_.take_note(tid);
  if (note.cause != HOLD_PLAIN_EXEC) {
    const bool is_plain = ask({HoldQuestion::Kind::exec, tid}).is_plain;
    if (command_.stopped) return leave_stopped();
    const Habits habits = read_habits(executable_of(tid));
    processes_.on_code(tid, habits);
    if (loses_privilege_if_held(tid)) {
      keep_privilege(tid);
    } else if (is_plain && !habits.calls_ptrace && note.cause == HOLD_EXEC) {
      requests_.mark_plain(note.code);
    }
    follow_loader(tid);
  }
  resume(tid);
}

void Hold::keep_privilege(Pid tid) {
  if (const auto arguments = arguments_of_exec(tid)) {
    execs_[tid] = *arguments;
  } else {
    let_go(tid, "it cannot be inspected, and if it is setuid it has started without its privilege");
  }
}

void Hold::follow_loader(Pid tid) {
  if (loaders_.contains(tid) || !processes_.awaits_only_loader(tid)) return;
  if (const auto loader = loader_of(tid)) {
    loaders_[tid] = *loader;
  } else {
    processes_.on_loaded(tid);
    review(boot_now());
  }
}

void Hold::on_system_call(Pid tid) {
  waits_.on_call(tid);
  const auto exec = execs_.find(tid);
  const auto loader = loaders_.find(tid);
  const bool matters = (exec != execs_.end() || loader != loaders_.end()) && is_entering_call(tid);
  auto registers = matters ? Registers::of(tid) : std::nullopt;
  if (registers && exec != execs_.end()) {
    registers->replace_call(SYS_execve, exec->second);
    let_go(tid, kPrivilegeNeedsIt);
    return resume(tid);
  }
  if (registers && (registers->next_instruction() < loader->second.start ||
                    registers->next_instruction() >= loader->second.end)) {
    loaders_.erase(loader);
    processes_.on_loaded(tid);
    review(boot_now());
  }
  if (!leaving_.contains(tid)) return resume(tid);
  // Detached here, it would see a wait fail with EINTR. The stop after the call can repeat that.
  ptrace_request(PTRACE_INTERRUPT, tid);
  ptrace_request(PTRACE_CONT, tid);
}

void Hold::on_end(Pid tid) {
  forget(tid);
  requests_.take_note(tid);
  processes_.forget(tid);
  // A descendant can have the pid of a command that was reaped long ago.
  if (tid == launch_.pid()) launch_.reap();
  siginfo_t info{};
  ::waitid(P_PID, static_cast<id_t>(tid), &info, WEXITED | WNOHANG | __WALL | __WNOTHREAD);
}

void Hold::on_new_code(Pid tid, const hold_note& note) {
  const Pid pid = owner_of(tid);
  const auto registers = Registers::of(tid);
  if (pid == 0 || !registers || leaving_.contains(tid)) return;
  const auto result = static_cast<std::uint64_t>(registers->result());
  const auto& arguments = note.arguments;
  if (note.cause == HOLD_CHANGE) {
    const bool moved = note.call == SYS_mremap;
    const std::uint64_t start = moved ? result : arguments[0];
    ask({HoldQuestion::Kind::change, pid, start, start + arguments[moved ? 2 : 1]});
    return;
  }
  const HoldAnswer answer = ask({HoldQuestion::Kind::mapping, pid, result, result + arguments[1]});
  Habits habits = read_habits(fmt::format("/proc/{}/fd/{}", tid, static_cast<int>(arguments[4])));
  if (answer.is_plain) {
    habits.may_copy_code = false;
    if (!habits.calls_ptrace) requests_.mark_plain(note.code);
  } else {
    processes_.on_code(pid, read_habits(executable_of(tid)));  // its exec may have been plain
  }
  processes_.on_code(pid, habits);
  follow_loader(tid);
}

bool Hold::survives_trap(Pid tid) {
  auto registers = signal_is_from_kernel(tid) ? Registers::of(tid) : std::nullopt;
  if (!registers) return false;
  const Pid pid = owner_of(tid);
  const auto address = ask({HoldQuestion::Kind::trap, pid, registers->breakpoint()}).resume_at;
  if (leaving_.contains(tid)) processes_.forget(pid);  // the answer has brought it back
  if (address) registers->jump(*address);
  return address.has_value();
}

// A thread can have only one ptrace tracer. A call that failed for that reason is repeated.
void Hold::make_way_for_tracer(Pid tid, const hold_note& note) {
  if (note.cause == HOLD_UNTRACED_CLONE) return let_go(owner_of(tid), kForTracer);
  const auto request = static_cast<__ptrace_request>(note.arguments[0]);
  Pid wanted = request == PTRACE_TRACEME ? owner_of(tid) : 0;
  if (request == PTRACE_ATTACH || request == PTRACE_SEIZE) {
    const auto is_wanted = [&](Pid thread) {
      return is_known_as(thread, tid, static_cast<Pid>(note.arguments[1]));
    };
    for (const Pid pid : processes_.pids()) {
      if (std::ranges::any_of(threads_of(pid), is_wanted)) wanted = pid;
    }
  }
  auto registers = Registers::of(tid);
  if (wanted == 0 || !registers) return;
  registers->repeat_call(note.arguments[0]);
  let_go(wanted, kForTracer);
}

HoldAnswer Hold::ask(const HoldQuestion& question) {
  const HoldNeed before = processes_.need();
  const HoldAnswer answer = callbacks_.ask(question);
  const std::uint64_t now = boot_now();
  processes_.on_answer(question.pid, answer, now);
  if ((before == HoldNeed::relocations) != (answer.need == HoldNeed::relocations)) {
    requests_.stop_at_relocation(answer.need == HoldNeed::relocations);
  }
  if (answer.need != HoldNeed::files) review_ns_ = std::min(review_ns_, now + kQuickReview);
  return answer;
}

Pid Hold::owner_of(Pid tid) const { return processes_.contains(tid) ? tid : process_of(tid); }

void Hold::resume(Pid tid, int signal) {
  requests_.stop_at_failed_calls(!ending_ && processes_.any_needs_failed_calls());
  const auto data = static_cast<unsigned>(signal);
  if (ending_ || leaving_.contains(tid)) {
    const auto raised = raised_.extract(tid);
    if (raised && raised.mapped().blocks_continue) set_blocked(tid, SIGCONT, true);
  }
  if (leaving_.contains(tid)) {
    requests_.take_note(tid);
    ptrace_request(PTRACE_DETACH, tid, data);
    return forget(tid);
  }
  // It goes on when this thread ends, and so is untraced from its next instruction.
  if (ending_ && signal == 0) return consume_stop(tid);
  const bool stepped = waits_.follows(tid) || execs_.contains(tid) || loaders_.contains(tid);
  ptrace_request(stepped ? PTRACE_SYSCALL : PTRACE_CONT, tid, data);
}

// Without a reason there is no warning.
void Hold::let_go(Pid pid, std::string_view reason) {
  if (pid == 0) return;
  callbacks_.letting_go(
      pid, reason.empty() ? std::nullopt : std::optional(warning_for(program_of(pid), reason)));
  processes_.forget(pid);
  for (const Pid tid : threads_of(pid)) {
    // A leader that has ended never stops again.
    const bool has_ended = status_field(tid, "State:").starts_with('Z');
    if (!has_ended && ptrace_request(PTRACE_INTERRUPT, tid)) leaving_.insert(tid);
  }
}

void Hold::forget(Pid tid) {
  raised_.erase(tid);
  execs_.erase(tid);
  loaders_.erase(tid);
  leaving_.erase(tid);
  waits_.forget(tid);
  std::erase(waiting_, tid);
}

void Hold::resume_waiting(std::uint64_t now) {
  const auto waits = [&](Pid tid) { return std::ranges::count(waiting_, tid) > 0; };
  if (now < waiting_until_ns_ && !std::ranges::all_of(leaving_, waits)) return;
  waiting_until_ns_ = UINT64_MAX;
  for (const Pid tid : std::exchange(waiting_, {})) resume(tid);
}

void Hold::leave_stopped() {
  // If the trace has ended, nobody would be told that the command waits.
  if (!callbacks_.letting_go(0, {})) {
    ending_ = true;
    return;
  }
  launch_.signal(SIGSTOP);
  ptrace_request(PTRACE_DETACH, launch_.pid());
  siginfo_t info{};
  while (!ending_ &&
         ::waitid(P_PID, static_cast<id_t>(launch_.pid()), &info, WSTOPPED | WEXITED | WNOWAIT) !=
             0 &&
         errno == EINTR) {
  }
  if (info.si_code == CLD_STOPPED) callbacks_.stopped();
  ending_ = true;
}

}  // namespace proctap::target
