// Brings what the BPF programs have lost into the run's count of losses.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "emit/losses.h"
#include "kernel/programs.h"

namespace proctap::trace {

// If the news of some process is among what has been lost, the table of targets may be wrong. Each
// method then returns the time of its previous call.
class KernelLosses {
 public:
  KernelLosses(kernel::Programs& programs, emit::Losses& losses)
      : programs_(programs), losses_(losses) {}

  // What the programs count themselves. This is cheap.
  std::optional<std::uint64_t> read_counters();
  // The runs that the kernel skipped. This takes a system call for each program.
  std::optional<std::uint64_t> read_skipped_runs();

 private:
  kernel::Programs& programs_;
  emit::Losses& losses_;
  std::array<std::uint64_t, WIRE_STAGES> counted_{};
  std::uint64_t skipped_ = 0;
  std::uint64_t counters_read_ns_ = 0, skipped_read_ns_ = 0;
};

}  // namespace proctap::trace
