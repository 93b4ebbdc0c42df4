// Brings the table of targets into line with the running processes: at the start, after a change of
// the rules, and after records have been lost.
#pragma once

#include "process/selector.h"
#include "trace/ring_reader.h"
#include "trace/sink_wait.h"

namespace proctap::trace {

class Scanner {
 public:
  Scanner(kernel::Programs& programs, process::Selector& selector,
          const process::ProcessTable& processes, RingReader& reader, Lifecycle& lifecycle,
          SinkWait& sink_wait, emit::Emitter& emitter)
      : programs_(programs),
        selector_(selector),
        processes_(processes),
        reader_(reader),
        lifecycle_(lifecycle),
        sink_wait_(sink_wait),
        emitter_(emitter) {}

  // Announces the targets that the table lacks, and ends those that no longer match.
  Result<> scan();

  // The news of some process has been lost.
  void distrust_table() { distrusted_ = true; }
  // Scans if anything has called for that. The ring must be drained.
  void repair();

 private:
  void forget_vanished();

  kernel::Programs& programs_;
  process::Selector& selector_;
  const process::ProcessTable& processes_;
  RingReader& reader_;
  Lifecycle& lifecycle_;
  SinkWait& sink_wait_;
  emit::Emitter& emitter_;
  bool distrusted_ = false;
};

}  // namespace proctap::trace
