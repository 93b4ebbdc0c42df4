// The parts of a tracer, wired together, and the order in which they start, change and end. It has
// no thread of its own: the event loop calls it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "attach/arming.h"
#include "kernel/hold_programs.h"
#include "kernel/linker.h"
#include "trace/kernel_losses.h"
#include "trace/scanner.h"

namespace proctap::trace {

class Engine {
 public:
  // Traces nothing yet. `command` is 0 without one. Whatever has news wakes `poller`, and
  // `stopping` says that the run is to end.
  static Result<std::unique_ptr<Engine>> create(Options options, target::Pid command,
                                                Poller& poller, const std::atomic<bool>& stopping);

  // Writes `start`, finds and arms the targets, and writes `ready`.
  Result<> start(Sink& sink);
  Result<> reload(Options options);
  // Has the flight recorder write all hits until now.
  void dump();

  struct Turn {
    bool command_is_held = false;
    bool command_runs = false;
  };
  // Handles the news, and does the chores that are due. Returns how long the caller may then sleep,
  // or nothing if the run is over.
  std::optional<RingReader::Sleep> turn(Turn turn);

  // What a hold needs; target::Hold has the contracts.
  target::StopRequests& stop_requests() { return hold_programs_; }
  target::HoldAnswer arm_held_command(const target::HoldQuestion& question);
  void let_go(target::Pid pid, const std::optional<Error>& warning);
  void report_stopped();

  // Ends tracing, but leaves the ring to be drained.
  void mute();
  // Ends tracing without a word to the sink, which has thrown.
  void abandon();
  // Writes the last events. `failed` leaves out the advice that would bury an error.
  Result<> finish(bool failed);

  // After its end: nothing was heard of it, and no option can have hidden it.
  [[nodiscard]] bool command_never_ran() const {
    return !lifecycle_.command_was_seen() && options_.selectors.uid.empty() &&
           options_.selectors.exclude_exe.empty();
  }
  [[nodiscard]] const Options& options() const { return options_; }

 private:
  // Something to do again and again.
  struct Chore {
    std::uint64_t interval_ns = 0, next_ns = 0;

    bool take_if_due(std::uint64_t now);
  };

  Engine(Options options, target::Pid command, std::string command_file,
         std::unique_ptr<kernel::Programs> programs, kernel::RecordQueue records, Poller& poller,
         const std::atomic<bool>& stopping, attach::Choice choice);
  void apply_options();
  void do_chores(std::uint64_t now, bool drained);
  std::vector<target::Pid> catch_up_on_targets();
  void account_for_losses();
  void report_status(std::span<const MarkerHits> hits);
  [[nodiscard]] std::uint64_t end_ns() const;
  bool is_over(std::uint64_t now, bool command_runs);
  void warn_of_idle_triggers();
  void write_all_rows();
  void write_all_held();
  std::uint64_t count_leaks();

  Options options_;
  const target::Pid command_;
  const std::string command_file_;
  const std::atomic<bool>& stopping_;
  const Clock clock_{};
  std::unique_ptr<kernel::Programs> programs_;
  kernel::HoldPrograms hold_programs_{programs_->object()};
  kernel::Linker linker_;
  kernel::PerfSideBand side_band_;
  emit::Emitter emitter_;
  target::Containers containers_{options_.container_stores};
  process::Selector selector_;
  process::ProcessTable processes_;
  hits::Hits hits_;
  attach::Arming arming_;
  stacks::Stacks stacks_{options_.frame_pointers};
  Lifecycle lifecycle_;
  RingReader reader_;
  SinkWait sink_wait_;
  Scanner scanner_;
  KernelLosses kernel_losses_;

  Chore upkeep_{kSecond}, cleanup_{kSecond}, accounting_{100 * kMillisecond}, status_{kSecond};
  Chore statistics_{0, UINT64_MAX};
};

}  // namespace proctap::trace
