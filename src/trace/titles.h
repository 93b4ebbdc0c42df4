// Finds the title that a forked process writes over its first argument, as `postgres: user db`.
//
// Nothing tells of that write. So a process that has not made an exec is looked at soon after its
// fork, then ever more rarely, and once more at its exit if the kernel still has its memory. Most
// processes exec at once, and are never looked at.
#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <string_view>
#include <vector>

#include "emit/emitter.h"
#include "process/argv.h"
#include "process/process_table.h"

namespace proctap::trace {

class Titles {
 public:
  Titles(const Options& options, process::ProcessTable& processes, process::ArgvReader& argv,
         emit::Emitter& emitter)
      : options_(options), processes_(processes), argv_(argv), emitter_(emitter) {}

  // The process runs this command line, of which `exec` or `present` tells.
  void on_program(process::Target& process, std::string_view command_line) const;
  // `parent` may be null.
  void on_fork(process::Target& child, const process::Target* parent, target::Pid parent_pid);
  // `arguments` is the start of their memory.
  void on_exit(process::Target& process, std::string_view arguments, std::uint64_t time);

  // Drain the ring first.
  void look_at_due(std::uint64_t now);

 private:
  struct Look {
    std::uint64_t due_ns = 0, start_ns = 0;
    target::Pid pid = 0;

    bool operator>(const Look& other) const { return due_ns > other.due_ns; }
  };

  [[nodiscard]] std::size_t digest_of(std::string_view command_line) const;
  [[nodiscard]] bool is_inherited(process::Target& process, std::string_view arguments) const;
  void write(process::Target& process, std::string_view arguments, std::uint64_t time);

  const Options& options_;
  process::ProcessTable& processes_;
  process::ArgvReader& argv_;
  emit::Emitter& emitter_;
  std::priority_queue<Look, std::vector<Look>, std::greater<>> looks_;
};

}  // namespace proctap::trace
