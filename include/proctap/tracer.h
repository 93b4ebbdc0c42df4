// The tracer: give it options and a sink.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "proctap/error.h"
#include "proctap/options.h"
#include "proctap/sink.h"

namespace proctap {

std::string_view version();

// Finds every mistake in `options` that shows without privileges and without a running target.
Result<> validate(const Options& options);

struct Outcome {
  // As waitpid(2) gives it; none if there was no command or it was left running.
  std::optional<int> command_status;
};

class Tracer {
 public:
  // Validates the options and loads the BPF programs. Nothing is traced before run().
  static Result<Tracer> create(Options options);

  Tracer(Tracer&& other) noexcept;
  Tracer& operator=(Tracer&& other) noexcept;
  // Waits until the kernel has removed every probe, which can be slow with perf-event links.
  ~Tracer();

  // Traces until the targets end, a limit is reached, the sink closes or stop() is called.
  // Once `start` is written, `summary` is too. Call it once. The tracer uses SIGURG to wake its
  // own threads; a launched command starts with no signal blocked.
  Result<Outcome> run(Sink& sink);

  // Ends run() and leaves a command running. Safe in any thread and in a signal handler.
  void stop() noexcept;

  // Has the flight recorder write what it keeps. Safe in any thread and in a signal handler.
  void dump() noexcept;

  // Sends a signal to the launched command; false if none is running. Safe in any thread.
  bool signal_command(int signal) noexcept;

  // Switches a running tracer to other options, and returns when that is done. After an error the
  // old options still hold. Call it from a thread other than the one in run().
  Result<> reload(Options options);

 private:
  class Impl;
  explicit Tracer(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace proctap
