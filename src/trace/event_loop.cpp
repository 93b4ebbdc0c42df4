#include "trace/event_loop.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/errors.h"
#include "base/signal_name.h"
#include "base/wake_signal.h"

namespace proctap::trace {

Result<> EventLoop::open(Options options) {
  PROCTAP_TRY(validate(options));
  if (!poller_.watch(mailbox_.fd())) return system_error("cannot make the event loop");
  PROCTAP_TRY(prepare_command(options.command));
  auto engine =
      Engine::create(std::move(options), launch_ ? launch_->pid() : 0, poller_, stopping_);
  PROCTAP_TRY(engine);
  engine_ = std::move(*engine);
  return {};
}

Result<Outcome> EventLoop::run(Sink& sink) {
  if (sink_ != nullptr) return usage_error("a tracer runs only once", "create another");
  sink_ = &sink;
  accept_wake_signal();
  Result<> started;
  try {
    started = engine_->start(sink);
    sink.flush();
    if (started && launch_ && !stopping_) started = start_command();
    if (started) loop();
    if (launch_) launch_->reap();
    engine_->mute();
  } catch (...) {
    // Neither the command nor the writer of an armed file may be left waiting.
    end_hold();
    engine_->abandon();
    throw;
  }
  end_hold();
  const Result<> finished = engine_->finish(!started);
  PROCTAP_TRY(started);
  PROCTAP_TRY(finished);
  return outcome();
}

Result<> EventLoop::prepare_command(const Command& command) {
  if (command.argv.empty()) return {};
  auto launch = target::Launch::prepare(command);
  PROCTAP_TRY(launch);
  launch_ = std::move(*launch);
  poller_.watch(launch_->pidfd());
  return {};
}

Result<> EventLoop::start_command() {
  if (kernel::HoldPrograms::are_needed(engine_->options())) PROCTAP_TRY(begin_hold());
  // In this order, so that a signal finds the command as soon as that can run.
  released_ = launch_.get();
  launch_->release();
  return {};
}

Result<> EventLoop::begin_hold() {
  const Options& options = engine_->options();
  if (const auto file = target::find_command(options.command.argv.front());
      file && target::loses_privilege_if_held(*file, target::real_ids_for(options.command.user))) {
    if (!options.command.stopped) {
      engine_->let_go(0, target::Hold::warning_for(*file, target::Hold::kPrivilegeNeedsIt));
      return {};
    }
    engine_->let_go(0, Error{*file + " starts without its privilege, since --stopped uses ptrace",
                             "give proctap CAP_SYS_PTRACE, or leave out --stopped"});
  }
  const auto ask = [this](const target::HoldQuestion& question) {
    target::HoldAnswer answer;
    mailbox_.call([&] {
      if (is_holding_) answer = engine_->arm_held_command(question);
    });
    return answer;
  };
  const auto letting_go = [this](target::Pid pid, const std::optional<Error>& warning) {
    return mailbox_.call([&] {
      engine_->let_go(pid, warning);
      if (pid == 0) is_holding_ = false;
    });
  };
  const auto stopped = [this] { mailbox_.call([this] { engine_->report_stopped(); }); };
  auto hold =
      target::Hold::begin(*launch_, options, engine_->stop_requests(), {ask, letting_go, stopped});
  PROCTAP_TRY(hold);
  hold_ = std::move(*hold);
  is_holding_ = true;
  return {};
}

// The holding thread may be waiting for an answer, so the mailbox closes first.
void EventLoop::end_hold() {
  mailbox_.close();
  hold_.reset();
}

void EventLoop::loop() {
  for (;;) {
    mailbox_.serve();
    if (dump_wanted_.exchange(false)) engine_->dump();
    const auto sleep = engine_->turn(
        {.command_is_held = is_holding_, .command_runs = launch_ && !launch_->reap()});
    if (!sleep) break;
    poller_.wait(static_cast<int>((sleep->longest_ns + kMillisecond - 1) / kMillisecond),
                 sleep->hushed);
  }
  if (dump_wanted_) engine_->dump();
}

Result<Outcome> EventLoop::outcome() {
  if (released_ == nullptr) return Outcome{};
  const std::optional<int> status = launch_->reap();
  if (const auto failure = status ? launch_->failure() : std::nullopt) return *failure;
  if (status && WIFSIGNALED(*status) && engine_->command_never_ran()) {
    sink_->warn(
        {fmt::format("{} was killed by {} before its first instruction",
                     engine_->options().command.argv.front(), signal_name(WTERMSIG(*status))),
         "the kernel could not load it: check the file, and the limits on memory"});
  }
  return Outcome{status};
}

void EventLoop::stop() noexcept {
  stopping_ = true;
  mailbox_.wake();
}

void EventLoop::dump() noexcept {
  dump_wanted_ = true;
  mailbox_.wake();
}

bool EventLoop::signal_command(int signal) noexcept {
  target::Launch* launch = released_;
  return launch != nullptr && launch->signal(signal);
}

Result<> EventLoop::reload(Options options) {
  PROCTAP_TRY(validate(options));
  Result<> result = Error{"the tracer has ended", "start it again"};
  mailbox_.call([&] { result = engine_->reload(std::move(options)); });
  return result;
}

}  // namespace proctap::trace
