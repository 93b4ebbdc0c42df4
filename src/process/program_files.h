// Answers the kernel's questions about the file behind a running script, or behind a program that
// was given to the dynamic loader. bpf/process/program.bpf.h says when it asks.
#pragma once

#include <cstdint>
#include <vector>

#include "kernel/inodes.h"
#include "kernel/map.h"
#include "target/procfs.h"
#include "wire.h"

namespace proctap::process {

class ProgramFiles {
 public:
  ProgramFiles(kernel::Map<std::int32_t, wire_program_file>& table, kernel::Inodes& inodes)
      : table_(table), inodes_(inodes) {}

  // Call it before each pass of a scan.
  void answer();
  // Call it after the last pass.
  void forget_answers();
  // Whether another scan could find out more.
  [[nodiscard]] bool has_questions() const { return awaits_loader_ || !table_.empty(); }

 private:
  void find_script(target::Pid pid, wire_program_file& entry);
  void find_loaded(target::Pid pid, wire_program_file& entry);

  kernel::Map<std::int32_t, wire_program_file>& table_;
  kernel::Inodes& inodes_;
  std::vector<target::Pid> answered_;
  bool found_idle_loader_ = false;  // in this scan: one that has yet to map its program
  bool awaits_loader_ = false;      // the same, in the last whole scan
};

}  // namespace proctap::process
