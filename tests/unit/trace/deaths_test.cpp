#include "trace/deaths.h"

#include <csignal>
#include <thread>

#include "event_log.h"
#include "fake_kernel.h"
#include "trace/failed_execs.h"

namespace proctap::trace {
namespace {

constexpr target::Pid kVictim = 1 << 30;

// Keeps the last cause, or the failures so far, in words.
class CauseLog final : public Sink {
 public:
  bool write(const Event& event) override {
    if (const auto* exit = std::get_if<event::Exit>(&event.body)) {
      text = exit->killed_by ? fmt::format("by {}", exit->killed_by->pid) : "";
      if (exit->oom_killed) text += fmt::format("oom {}", exit->oom_cgroup);
      if (exit->fault) text += fmt::format("{} in {}", exit->fault->code, exit->fault->tid);
    } else if (const auto* failure = std::get_if<event::ExecFailed>(&event.body)) {
      text += fmt::format("{} {};", failure->filename.text, failure->error);
    }
    return true;
  }

  std::string text;
};

struct Causes {
  Causes() { emitter.connect(log); }

  // A `sender` of 0 is the kernel.
  void send(int number, target::Pid sender, const std::string& oom_cgroup = {}) {
    wire_signal signal{.header = {.pid = kVictim}, .sender_pid = sender};
    signal.oom_cgroup =
        oom_cgroup.empty() ? __u32{WIRE_NULL} : static_cast<__u32>(oom_cgroup.size());
    signal.number = static_cast<__u32>(number);
    signal.flags =
        WIRE_SIGNAL_MAY_KILL | (sender != 0 ? WIRE_SIGNAL_HAS_SENDER : WIRE_SIGNAL_FROM_KERNEL);
    deaths.on_signal(test::bytes_of(signal) + oom_cgroup);
  }

  void fault(target::Pid tid, std::uint64_t time) {
    deaths.on_fault({}, {{.time = time, .pid = kVictim, .tid = tid}, 0, SEGV_MAPERR, SIGSEGV}, {},
                    nullptr);
  }

  std::string end(int status, bool is_oom_victim = false) {
    deaths.write_exit({.header = {.pid = kVictim}, .is_oom_victim = is_oom_victim},
                      {.wait_status = status});
    while (!emitter.write_held(true)) std::this_thread::yield();
    return log.text;
  }

  void fail(const std::string& path, int error, std::uint64_t argv_address = 8) {
    execs.on_failure(test::bytes_of(wire_exec_failed{.header = {.pid = kVictim, .tid = kVictim},
                                                     .argv_address = argv_address,
                                                     .error = static_cast<__u32>(error),
                                                     .descriptor = -1,
                                                     .filename = static_cast<__u32>(path.size())}) +
                     path);
  }

  Clock clock;
  CauseLog log;
  emit::Emitter emitter{clock};
  stacks::Stacks stacks{false};
  Deaths deaths{stacks, clock, emitter};
  process::ArgvReader argv{Options{}};
  FailedExecs execs{argv, emitter};
};

TEST_CASE_FIXTURE(Causes, "the cause is the last sender of the signal in the status") {
  send(SIGTERM, 5);
  send(SIGTERM, 6);
  send(SIGHUP, 7);
  send(SIGTERM, kVictim);
  CHECK(end(SIGTERM) == "by 6");
  CHECK(end(SIGHUP).empty());
  send(SIGINT, 0);
  send(SIGINT, kVictim);
  CHECK(end(SIGINT).empty());
  send(SIGTERM, 5);
  CHECK(end(SIGTERM << 8).empty());
}

TEST_CASE_FIXTURE(Causes, "a process that was dying already is no victim of the OOM killer") {
  send(SIGKILL, 5);
  CHECK(end(SIGKILL, true) == "by 5");
  send(SIGKILL, 0);
  CHECK(end(SIGKILL, true) == "oom ");
  send(SIGKILL, 0);
  CHECK(end(SIGKILL).empty());
  send(SIGKILL, 0, "/shop");
  CHECK(end(SIGKILL) == "oom /shop");
}

TEST_CASE_FIXTURE(Causes, "of several faults the first counts, unless it was survived") {
  fault(1, kSecond);
  fault(2, kSecond + kMillisecond);
  CHECK(end(SIGSEGV) == "SEGV_MAPERR in 1");
  fault(1, kSecond);
  fault(2, 9 * kSecond);
  CHECK(end(SIGSEGV) == "SEGV_MAPERR in 2");
  fault(1, kSecond);
  CHECK(end(SIGKILL).empty());
}

TEST_CASE("the names of codes are the C library's") {
#define CHECK_CODE(signal, code) CHECK(fault_code_name(signal, code) == #code)
  CHECK_CODE(SIGILL, ILL_BADIADDR);
  CHECK_CODE(SIGFPE, FPE_FLTSUB);
  CHECK_CODE(SIGFPE, FPE_CONDTRAP);
  CHECK_CODE(SIGSEGV, SEGV_MTESERR);
  CHECK_CODE(SIGBUS, BUS_MCEERR_AO);
  CHECK_CODE(SIGTRAP, TRAP_UNK);
  CHECK_CODE(SIGABRT, SI_TKILL);
  CHECK(fault_code_name(SIGSEGV, 99) == "99");
  CHECK(fault_code_name(SIGSEGV, -60) == "-60");
}

TEST_CASE_FIXTURE(Causes, "a search gives the try that tells most") {
  fail("/no/a/cc", ENOTDIR);
  fail("/no/b/cc", ENOENT);
  fail("/no/a/ld", ENOENT);
  fail("/no/b/ld", EACCES);
  fail("/no/c/ld", ENOENT);
  fail("/no/a/as", EACCES);
  fail("/no/b/as", ETXTBSY);
  CHECK(log.text == "cc ENOENT;/no/b/ld EACCES;/no/b/as ETXTBSY;");
}

TEST_CASE_FIXTURE(Causes,
                  "a path that is tried twice fails twice, unless that is part of a search") {
  fail("/no/cc", ENOENT);
  fail("/no/cc", ENOENT);
  fail("/no/ld", ENOENT);
  fail("/no/ld", ENOENT);
  fail("/no/other/ld", ENOENT);
  execs.write_all();
  CHECK(log.text == "/no/cc ENOENT;/no/cc ENOENT;ld ENOENT;");
}

TEST_CASE_FIXTURE(Causes, "only an exec of the same name takes a failure back") {
  fail("/no/cc", ENOENT);
  execs.on_exec(kVictim, "/bin/cc");
  fail("/no/ld", ENOENT);
  fail("/no/ld", ENOENT, 16);
  execs.on_exec(kVictim, "/bin/sh");
  CHECK(log.text == "/no/ld ENOENT;/no/ld ENOENT;");
}

}  // namespace
}  // namespace proctap::trace
