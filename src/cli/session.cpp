#include "cli/session.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "base/handle.h"
#include "base/priority.h"
#include "cli/load.h"
#include "cli/rows/rows.h"
#include "cli/status.h"
#include "kernel/host.h"

namespace proctap::cli {
namespace {

using namespace std::chrono_literals;

// After a signal, how long the output may go without progress.
constexpr auto kStallLimit = 2s;
// Past this, a repeated signal ends proctap at once, whatever it is waiting for.
constexpr auto kGracePeriod = 5s;
constexpr auto kCommandPoll = 20ms;

Result<> validate_request(const Request& request) {
  Options options = request.options;
  // A collector may begin without a selector only if a reload can bring one.
  if (request.config.empty()) options.collect = false;
  PROCTAP_TRY(validate(options));
  PROCTAP_TRY(proctap::options::check_values(output_rows(), request.output));
  return output::validate(request.output);
}

// Lets a reader see the end of the stream while the probes are still being removed.
void release_standard_output() {
  Fd null(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  if (!null) null.reset(::open("/", O_RDONLY | O_CLOEXEC));  // for a root without /dev
  if (null) ::dup2(null.get(), STDOUT_FILENO);
}

}  // namespace

Result<Request> load_tracing_request(const Invocation& invocation) {
  return load_request(invocation, validate_request);
}

Result<> settle_privileges(const Request& request) {
  raise_priority();
  // Only links can need more, and those of perf events need the most.
  const auto need = [](const JobRequest& job) {
    return std::pair(job.options.collect || job.options.chooses_sites(),
                     job.options.link_type == LinkType::perf);
  };
  return kernel::drop_capabilities(std::ranges::max(request.jobs, {}, need).options);
}

int report_valid(const Request& request) {
  return conclude(print(request.config.empty()
                            ? "the options are valid\n"
                            : fmt::format("{} is valid\n", printable(request.config))));
}

Session::Session(Request request, std::function<void(const siginfo_t&)> on_hangup)
    : request_(std::move(request)),
      on_hangup_(std::move(on_hangup)),
      signals_([this](const std::optional<siginfo_t>& info) { return on_signal(info); },
               on_hangup_ || !is_ignored(SIGHUP)) {
  queue_diagnostics();
}

Result<> Session::open() {
  PROCTAP_TRY(jobs_.open(request_.jobs));
  const std::scoped_lock lock(mutex_);
  listener_.emplace([this](const Error& message) { jobs_.add_warning(message); });
  phase_ = Phase::running;
  return {};
}

void Session::run(Jobs::Hooks hooks) {
  if (const Result<Outcome> outcome = jobs_.run(std::move(hooks))) {
    outcome_ = *outcome;
  } else {
    failure_status_ = fail(outcome.error(), has_command());
  }
  std::unique_lock lock(mutex_);
  // The command may have started between a signal and the stop that it caused.
  if (undelivered_ != 0) jobs_.signal_command(undelivered_);
  awaiting_command_ = false;
  phase_ = Phase::closing;
  lock.unlock();
  jobs_.end_run();
  listener_.reset();
}

int Session::close() {
  const int status = exit_status(jobs_.finish());
  release_standard_output();
  jobs_.remove_probes();
  return status;
}

int Session::exit_status(const Result<>& written) {
  if (failure_status_) return *failure_status_;
  if (!written) return fail(written.error(), has_command());
  if (const std::optional<int> status = outcome_.command_status) return shell_status(*status);
  const std::scoped_lock lock(mutex_);
  return undelivered_ == 0 ? 0 : signal_status(undelivered_);
}

SignalThread::Timeout Session::on_signal(const std::optional<siginfo_t>& info) {
  const std::scoped_lock lock(mutex_);
  if (info && info->si_signo == SIGHUP && on_hangup_) {
    on_hangup_(*info);
  } else if (info && info->si_signo == SIGUSR1) {
    if (!jobs_.dump() && phase_ == Phase::running) {
      print_warning(
          {"SIGUSR1 asks for a dump, and there is no flight recorder", "add --flight TIME"});
    }
  } else if (info) {
    interrupt(*info);
  }
  // With --follow the tracer would go on to wait for the command's descendants.
  if (awaiting_command_ && !jobs_.signal_command(0)) {
    awaiting_command_ = false;
    jobs_.stop();
  }
  return awaiting_command_ ? SignalThread::Timeout(kCommandPoll) : std::nullopt;
}

void Session::interrupt(const siginfo_t& info) {
  // Nothing has been written or started, and opening a FIFO can block for ever.
  if (phase_ == Phase::opening) die_of(info.si_signo);
  jobs_.hurry(kStallLimit);
  if (phase_ == Phase::running && has_command() && info.si_signo != SIGHUP) {
    awaiting_command_ = pass_to_command(info);
    if (awaiting_command_) return;
    undelivered_ = info.si_signo;
  }
  if (!told_to_stop_) told_to_stop_ = Clock::now();
  if (Clock::now() - *told_to_stop_ > kGracePeriod) die_of(info.si_signo);
  if (phase_ == Phase::running) jobs_.stop();
}

bool Session::pass_to_command(const siginfo_t& info) {
  if (!jobs_.signal_command(has_reached_child(info) ? 0 : info.si_signo)) return false;
  // A stopped process would keep the signal pending.
  if (request_.options.command.stopped) jobs_.signal_command(SIGCONT);
  return true;
}

}  // namespace proctap::cli
