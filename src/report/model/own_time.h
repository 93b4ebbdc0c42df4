// Where the time of a process tree went, such as a build's. A recording does not say what a process
// waits for, so it is taken to wait whenever a child runs that ends before it does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "report/model/processes.h"

namespace proctap::report {

struct PathStep {
  const ProcessRecord* process;
  std::size_t parent;         // the position of its parent's step; the root has its own
  std::uint64_t duration_ns;  // its part of the path
  std::uint64_t own_ns;       // the same, less its children's parts
};

class OwnTime {
 public:
  // `recording_end` stands in for the end of the processes that still run.
  OwnTime(const Processes& processes, Moment recording_end);

  // Its life, less the time in which it waited for a child.
  [[nodiscard]] std::uint64_t of(const ProcessRecord& process) const { return own_[process.index]; }

  // The `most` of those that ended with the most time of their own.
  [[nodiscard]] std::vector<const ProcessRecord*> slowest(std::size_t most) const;

  // The chain that decided when the longest tree ended, by start: its root, the child that ended
  // last, the one that ended last before that one began, and so on, within each of them too. Their
  // own times add up to the root's life. Empty if no process that ended has waited for another.
  [[nodiscard]] std::vector<PathStep> critical_path() const;

 private:
  using Children = std::vector<const ProcessRecord*>;

  [[nodiscard]] const ProcessRecord* longest_root() const;
  [[nodiscard]] const ProcessRecord* busiest_of_last(Children::const_iterator first,
                                                     Children::const_iterator end) const;

  const Processes& processes_;
  // By ProcessRecord::index.
  std::vector<Children> awaited_;  // by their ends
  std::vector<std::uint64_t> own_;
  std::vector<std::uint64_t> tree_cpu_ns_;
};

// The own times of the steps, by the names of their programs.
std::map<std::string, std::uint64_t> by_program(const std::vector<PathStep>& steps);

}  // namespace proctap::report
