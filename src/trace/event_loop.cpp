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
  Result<> started = engine_->start(sink);
  sink.flush();
  if (started && launch_ && !stopping_) started = start_command();
  if (started) loop();

  if (launch_) launch_->reap();
  engine_->mute();
  mailbox_.close();
  hold_.reset();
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
  const Options& options = engine_->options();
  if (options.command.stopped || (options.chooses_sites() && !options.command.no_hold)) {
    const auto arm = [this] {
      auto need = target::HoldNeed::nothing;
      mailbox_.call([&] { need = engine_->arm_held_command(); });
      return need;
    };
    const auto stopped = [this] { mailbox_.call([this] { engine_->report_stopped(); }); };
    auto hold = target::Hold::begin(*launch_, options.command, {arm, stopped});
    PROCTAP_TRY(hold);
    hold_ = std::move(*hold);
  }
  launch_->release();
  released_ = launch_.get();
  return {};
}

void EventLoop::loop() {
  for (;;) {
    if (hold_) hold_->check_deadline();
    mailbox_.serve();
    const auto sleep = engine_->turn(
        {.command_is_held = hold_ && hold_->active(), .command_runs = launch_ && !launch_->reap()});
    if (!sleep) return;
    poller_.wait(static_cast<int>((sleep->longest_ns + kMillisecond - 1) / kMillisecond),
                 sleep->hushed);
  }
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
