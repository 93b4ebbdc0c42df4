// Brings what the BPF programs have lost into the run's count of losses.
#pragma once

#include <array>
#include <cstdint>

#include "emit/losses.h"
#include "kernel/programs.h"

namespace proctap::trace {

// Each method returns whether the news of some process is among what has been lost since its last
// call, so that the table of targets may be wrong.
class KernelLosses {
 public:
  KernelLosses(kernel::Programs& programs, emit::Losses& losses)
      : programs_(programs), losses_(losses) {}

  // What the programs count themselves. This is cheap.
  bool read_counters();
  // The runs that the kernel skipped. This takes a system call for each program.
  bool read_skipped_runs();

 private:
  kernel::Programs& programs_;
  emit::Losses& losses_;
  std::array<std::uint64_t, WIRE_STAGES> counted_{};
  std::uint64_t skipped_ = 0;
};

}  // namespace proctap::trace
