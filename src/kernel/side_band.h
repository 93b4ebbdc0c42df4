// Tells when a process maps code. No tracepoint does that, but perf's side-band records do.
#pragma once

#include <cstdint>
#include <vector>

#include "base/handle.h"
#include "base/poller.h"
#include "proctap/error.h"
#include "target/procfs.h"

namespace proctap::kernel {

struct MappingEvent {
  std::int32_t pid = 0;
  std::uint64_t time = 0;  // CLOCK_BOOTTIME
  bool is_exec = false;    // an exec has emptied the address space; `mapping` is unset
  target::Mapping mapping{};

  // Code that is in no file, such as a JIT's.
  [[nodiscard]] bool is_anonymous() const { return !is_exec && mapping.inode == 0; }
};

// It covers every process on the machine.
class SideBand {
 public:
  virtual ~SideBand() = default;

  virtual Result<> open() = 0;
  virtual void close() = 0;
  // Appends the new events, oldest first. False if some were lost.
  virtual bool read(std::vector<MappingEvent>& events) = 0;
  // Watches the CPUs that have come online, anew or for the first time. True if there were any, so
  // that events may have been missed since the last call but one.
  virtual bool renew_cpus() = 0;
};

// libbpf's perf_buffer would not do. It fixes its CPUs when it is made, and hides how full a buffer
// is, which alone shows a loss in time: the kernel tells of one only with the next record that
// fits.
class PerfSideBand final : public SideBand {
 public:
  // New events wake `poller`, if one is given.
  explicit PerfSideBand(Poller* poller = nullptr) : poller_(poller) {}

  Result<> open() override;
  void close() override { cpus_.clear(); }
  bool read(std::vector<MappingEvent>& events) override;
  bool renew_cpus() override;

 private:
  struct Cpu {
    Fd event;
    MemoryMap buffer;
    std::uint64_t enabled_ns = 0, read_ns = 0;  // the event's time, and ours when that was read
  };

  bool watch(int number);
  static bool has_run_throughout(Cpu& cpu);

  Poller* poller_;
  std::vector<Cpu> cpus_;
};

}  // namespace proctap::kernel
