// The records about processes and threads: each updates the table of targets and becomes an event.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "attach/address_spaces.h"
#include "hits/spans.h"
#include "process/argv.h"
#include "process/environment.h"
#include "process/process_table.h"
#include "target/containers.h"
#include "trace/deaths.h"
#include "trace/failed_execs.h"
#include "trace/titles.h"

namespace proctap::trace {

class Lifecycle {
 public:
  // `command` is 0 without one.
  Lifecycle(const Options& options, target::Pid command, process::ProcessTable& processes,
            target::Containers& containers, attach::AddressSpaces& spaces, hits::Spans& spans,
            stacks::Stacks& stacks, const Clock& clock, emit::Emitter& emitter)
      : options_(options),
        command_(command),
        processes_(processes),
        containers_(containers),
        spaces_(spaces),
        spans_(spans),
        clock_(clock),
        emitter_(emitter),
        argv_(options),
        environment_(options),
        deaths_(stacks, clock, emitter),
        failed_execs_(argv_, emitter),
        titles_(options, processes, argv_, emitter) {}

  // After a change of the options.
  void configure();

  // Fails for a type of record that it does not know.
  Result<> handle(std::string_view record);

  // Writes what no record has come for. Call it after each whole drain.
  void do_chores(std::uint64_t now);
  // Writes what still waits, after the last drain.
  void finish() { failed_execs_.write_all(); }

  // While a scan runs: when the one before it began. What it finds may have matched since then.
  void set_scanning(std::optional<std::uint64_t> previous_ns) { scanned_before_ns_ = previous_ns; }

  // For a target that the kernel no longer has in its table, without a record of that.
  void forget(target::Pid pid);

  // Whether any record has been about the command.
  [[nodiscard]] bool command_was_seen() const { return command_was_seen_; }

 private:
  // The kernel's decision that a process is a target, or is none.
  struct Decision {
    const wire_process& wire;
    std::array<Text, WIRE_PARTS> parts;
  };

  Decision read_decision(std::string_view record);
  void find_container(const Decision& decision);
  void on_present(const Decision& decision);
  void on_fork(const Decision& decision);
  void on_exec(const Decision& decision);
  void on_untracked(const Decision& decision);
  void on_exit(const wire_exit& exit);
  void on_fault(const wire_fault& fault);
  void on_rename(const wire_rename& rename);
  void on_thread_start(const wire_header& header);
  void on_thread_exit(const wire_header& header);

  process::Target& enter(const Decision& decision);
  void end_threads(process::Target& process, std::uint64_t time);
  void leave(const process::Target& process, std::uint64_t time);
  process::Target* find(const wire_header& header) {
    return processes_.find(header.pid, header.start_ns);
  }

  const Options& options_;
  const target::Pid command_;
  process::ProcessTable& processes_;
  target::Containers& containers_;
  attach::AddressSpaces& spaces_;
  hits::Spans& spans_;
  const Clock& clock_;
  emit::Emitter& emitter_;
  process::ArgvReader argv_;
  process::EnvironmentReader environment_;
  SentAhead sent_ahead_;
  Deaths deaths_;
  FailedExecs failed_execs_;
  Titles titles_;
  std::optional<std::uint64_t> scanned_before_ns_;
  bool command_was_seen_ = false;
};

}  // namespace proctap::trace
