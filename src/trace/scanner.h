// Brings the table of targets into line with the running processes: at the start, after a change of
// the rules, and after records have been lost.
#pragma once

#include "process/selector.h"
#include "trace/ring_reader.h"
#include "trace/sink_wait.h"

namespace proctap::trace {

class Scanner {
 public:
  Scanner(const Options& options, kernel::Programs& programs, process::Selector& selector,
          const process::ProcessTable& processes, RingReader& reader, Lifecycle& lifecycle,
          SinkWait& sink_wait, emit::Emitter& emitter)
      : options_(options),
        programs_(programs),
        selector_(selector),
        processes_(processes),
        reader_(reader),
        lifecycle_(lifecycle),
        sink_wait_(sink_wait),
        emitter_(emitter) {}

  // Announces the targets that the table lacks, and ends those that no longer match.
  Result<> scan() { return scan(false); }

  // Some news of a process has been lost since that time.
  void distrust_table(std::uint64_t since);
  // Selects the containers that have appeared, and writes a gap unless that was ahead of their
  // first processes. Call it at every turn.
  void follow_containers();
  // Once a second: looks for what calls for a scan though no record says so.
  void check();
  // Scans if anything has called for that. That has to wait until the ring is `drained`.
  void repair(bool drained);

  // The targets that the ring has yet to announce.
  std::vector<target::Pid> unannounced();

 private:
  Result<> scan(bool is_search);
  void add_gap_for_found(const wire_header& header, std::uint64_t previous_scan);
  emit::OpenGap begin_gap(GapReason reason, Error why, std::uint64_t since);
  void forget_vanished();

  const Options& options_;
  kernel::Programs& programs_;
  process::Selector& selector_;
  const process::ProcessTable& processes_;
  RingReader& reader_;
  Lifecycle& lifecycle_;
  SinkWait& sink_wait_;
  emit::Emitter& emitter_;
  process::NewContainers new_containers_;  // while their processes are looked for
  bool distrusted_ = false;
  std::uint64_t scanned_ns_ = 0, checked_ns_ = 0;
  emit::OpenGap news_lost_, table_full_;
};

}  // namespace proctap::trace
