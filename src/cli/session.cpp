#include "cli/session.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "base/handle.h"
#include "cli/load.h"
#include "cli/rows/rows.h"
#include "cli/status.h"

namespace proctap::cli {
namespace {

using namespace std::chrono_literals;

// After a signal, how long the output may go without progress.
constexpr auto kStallLimit = 2s;
// Without a signal, how long a full or failing disk may delay the end.
constexpr auto kDiskStallLimit = 5s;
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

// Whether the output is a terminal, a pipe or a socket. Its reader may be a person at a pager, so
// the final write gets no time limit.
bool has_reader(const output::Settings& settings) {
  struct stat status {};
  const bool standard = settings.path.empty();
  if (standard && ::isatty(STDOUT_FILENO) == 1) return true;
  const int failed =
      standard ? ::fstat(STDOUT_FILENO, &status) : ::stat(settings.path.c_str(), &status);
  return failed == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

// Lets a reader see the end of the stream while the probes are still being removed.
void release_standard_output() {
  const Fd null(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  if (null) ::dup2(null.get(), STDOUT_FILENO);
}

}  // namespace

Result<Request> load_tracing_request(const Invocation& invocation) {
  return load_request(invocation, validate_request);
}

int report_valid(const Request& request) {
  return conclude(print(request.config.empty()
                            ? "the options are valid\n"
                            : fmt::format("{} is valid\n", printable(request.config))));
}

Session::Session(Request request, std::function<void()> on_hangup)
    : request_(std::move(request)),
      on_hangup_(std::move(on_hangup)),
      signals_([this](const std::optional<siginfo_t>& info) { return on_signal(info); },
               on_hangup_ || !is_ignored(SIGHUP)) {
  queue_diagnostics();
}

Result<> Session::open() {
  auto tracer = Tracer::create(request_.options);
  PROCTAP_TRY(tracer);
  auto output = output::Output::open(request_.output);
  PROCTAP_TRY(output);
  const std::scoped_lock lock(mutex_);
  tracer_.emplace(std::move(*tracer));
  output_ = std::move(*output);
  listener_.emplace([this](const Error& message) { output_->add_warning(message); });
  phase_ = Phase::running;
  return {};
}

void Session::run(Sink& sink) {
  if (const Result<Outcome> outcome = tracer().run(sink)) {
    outcome_ = *outcome;
  } else {
    failure_status_ = fail(outcome.error(), has_command());
  }
  std::unique_lock lock(mutex_);
  // The command may have started between a signal and the stop that it caused.
  if (undelivered_ != 0) tracer().signal_command(undelivered_);
  awaiting_command_ = false;
  phase_ = Phase::closing;
  lock.unlock();
  output().end_run();
  listener_.reset();
}

int Session::close() {
  if (!has_reader(request_.output)) output().hurry(kDiskStallLimit);
  const int status = exit_status(output().finish(std::nullopt));
  std::unique_ptr<output::Output> finished;
  {
    const std::scoped_lock lock(mutex_);
    finished = std::move(output_);
  }
  finished.reset();
  release_standard_output();
  tracer_.reset();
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
    on_hangup_();
  } else if (info) {
    interrupt(*info);
  }
  // With --follow the tracer would go on to wait for the command's descendants.
  if (awaiting_command_ && !tracer().signal_command(0)) {
    awaiting_command_ = false;
    tracer().stop();
  }
  return awaiting_command_ ? SignalThread::Timeout(kCommandPoll) : std::nullopt;
}

void Session::interrupt(const siginfo_t& info) {
  // Nothing has been written or started, and opening a FIFO can block for ever.
  if (phase_ == Phase::opening) die_of(info.si_signo);
  if (output_) output_->hurry(kStallLimit);
  if (phase_ == Phase::running && has_command() && info.si_signo != SIGHUP) {
    awaiting_command_ = pass_to_command(info);
    if (awaiting_command_) return;
    undelivered_ = info.si_signo;
  }
  if (!told_to_stop_) told_to_stop_ = Clock::now();
  if (Clock::now() - *told_to_stop_ > kGracePeriod) die_of(info.si_signo);
  if (phase_ == Phase::running) tracer().stop();
}

bool Session::pass_to_command(const siginfo_t& info) {
  if (!tracer().signal_command(has_reached_child(info) ? 0 : info.si_signo)) return false;
  // A stopped process would keep the signal pending.
  if (request_.options.command.stopped) tracer().signal_command(SIGCONT);
  return true;
}

}  // namespace proctap::cli
