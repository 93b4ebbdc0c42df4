// The tracer's one thread of control: it runs the command, gives the engine its turns, and sleeps
// between them. Other threads reach the engine only through the mailbox.
#pragma once

#include <atomic>
#include <memory>

#include "proctap/tracer.h"
#include "target/hold.h"
#include "target/launch.h"
#include "trace/engine.h"
#include "trace/mailbox.h"

namespace proctap::trace {

// Tracer's methods, with the same contracts.
class EventLoop {
 public:
  Result<> open(Options options);
  Result<Outcome> run(Sink& sink);
  void stop() noexcept;
  void dump() noexcept;
  bool signal_command(int signal) noexcept;
  Result<> reload(Options options);

 private:
  Result<> prepare_command(const Command& command);
  Result<> start_command();
  Result<> begin_hold();
  void end_hold();
  void loop();
  Result<Outcome> outcome();

  Poller poller_;
  Mailbox mailbox_;
  std::atomic<bool> stopping_ = false, dump_wanted_ = false;
  std::unique_ptr<Engine> engine_;
  Sink* sink_ = nullptr;
  std::unique_ptr<target::Launch> launch_;
  std::atomic<target::Launch*> released_ = nullptr;
  std::unique_ptr<target::Hold> hold_;
  bool is_holding_ = false;
};

}  // namespace proctap::trace
