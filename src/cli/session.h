// One run of `trace` or `collect`: its jobs, and what signals do to them.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>

#include "base/diagnostics.h"
#include "cli/arguments.h"
#include "cli/jobs.h"
#include "cli/request.h"
#include "cli/signals.h"
#include "proctap/tracer.h"

namespace proctap::cli {

// Reads the configuration, if there is one, and finds every mistake that shows before tracing.
Result<Request> load_tracing_request(const Invocation& invocation);

// Takes a higher priority, and gives up the capabilities that no job needs.
Result<> settle_privileges(const Request& request);

// What --check prints and returns for a request that has loaded.
int report_valid(const Request& request);

// Call open(), run() and close() in that order, in the thread that made the session.
class Session {
 public:
  // Takes over the signals, so no other thread may exist yet. SIGHUP calls `on_hangup`, which
  // must not block; without one it ends the run. From here on nothing waits for standard error.
  explicit Session(Request request, std::function<void(const siginfo_t&)> on_hangup = {});

  // From now until the run has ended, each error and warning that is printed is also an event.
  Result<> open();

  Jobs& jobs() { return jobs_; }

  void run(Jobs::Hooks hooks = {});

  // Finishes the output, then removes the probes, which can be slow. Returns the exit status.
  int close();

 private:
  enum class Phase : std::uint8_t { opening, running, closing };
  using Clock = std::chrono::steady_clock;

  SignalThread::Timeout on_signal(const std::optional<siginfo_t>& info);
  void interrupt(const siginfo_t& info);
  bool pass_to_command(const siginfo_t& info);
  [[nodiscard]] bool has_command() const { return !request_.options.command.argv.empty(); }
  int exit_status(const Result<>& written);

  const Request request_;
  const std::function<void(const siginfo_t&)> on_hangup_;
  Jobs jobs_;
  std::optional<DiagnosticsListener> listener_;
  Outcome outcome_;
  std::optional<int> failure_status_;  // if the run failed

  std::mutex mutex_;  // guards what follows
  Phase phase_ = Phase::opening;
  std::optional<Clock::time_point> told_to_stop_;
  bool awaiting_command_ = false;  // it has had a signal, and the run ends when it does
  int undelivered_ = 0;            // a signal that found no command to go to

  SignalThread signals_;  // last, so that it ends first
};

}  // namespace proctap::cli
