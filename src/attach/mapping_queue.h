// Holds the side band's events, process by process, until the ring has been read as far.
#pragma once

#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "kernel/side_band.h"
#include "process/process_table.h"

namespace proctap::attach {

class MappingQueue {
 public:
  using Pid = target::Pid;

  MappingQueue(kernel::SideBand& side_band, const process::ProcessTable& processes,
               const Clock& clock)
      : side_band_(side_band), processes_(processes), clock_(clock) {}

  // Only stacks need to know of anonymous code.
  Result<> open(bool keeps_anonymous);
  void close();
  [[nodiscard]] bool is_open() const { return is_open_; }

  // Reads the side band. After the last time the queue keeps what it has, and takes no more.
  void fill(bool is_last = false);
  [[nodiscard]] std::uint64_t filled_ns() const { return filled_ns_; }
  // If events have been lost since the last call: the time from which they may be missing.
  std::optional<std::uint64_t> take_loss() { return std::exchange(lost_since_, {}); }
  // Whether every event from that time on has been kept.
  [[nodiscard]] bool is_complete_from(std::uint64_t time) const { return time > lost_until_ns_; }

  [[nodiscard]] bool has_events_of(Pid pid) const { return queues_.contains(pid); }
  // The processes that may have mappings to take. One can be there more than once.
  std::vector<Pid> take_news() { return std::exchange(with_news_, {}); }
  // The process's mappings up to that time, or up to its next exec.
  std::vector<kernel::MappingEvent> take(Pid pid, std::uint64_t until);
  void drop(Pid pid, std::uint64_t until);
  // Drops all up to the process's last exec before that time. False if there is no such event.
  bool skip_to_exec(Pid pid, std::uint64_t time);
  // Drops every event from before that time, and returns whose they were.
  std::vector<Pid> drop_stale(std::uint64_t before);

 private:
  kernel::SideBand& side_band_;
  const process::ProcessTable& processes_;
  const Clock& clock_;

  bool is_open_ = false, keeps_anonymous_ = false;
  std::unordered_map<Pid, std::vector<kernel::MappingEvent>> queues_;
  std::vector<Pid> with_news_;
  std::size_t kept_ = 0, anonymous_ = 0;
  std::optional<std::uint64_t> lost_since_;
  std::uint64_t lost_until_ns_ = 0, filled_ns_ = 0;
  // The last check of the CPUs, and the one before: a check can miss what has only just happened.
  std::uint64_t cpus_checked_ns_ = 0, cpus_sound_ns_ = 0;
  bool doubts_cpus_ = false;
};

}  // namespace proctap::attach
