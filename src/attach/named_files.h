// The files that the user named by path: with --exe, with --binary, or as the command. They are
// armed before anything runs them, so their paths are looked at again whenever they may have
// changed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "attach/code_files.h"
#include "base/poller.h"
#include "process/rules.h"
#include "proctap/options.h"

namespace proctap::attach {

class NamedFiles {
 public:
  // `command_file` is empty without a command. A change in a watched directory wakes `poller`.
  NamedFiles(const Options& options, std::string command_file, CodeFiles& files, Poller& poller,
             const Clock& clock, emit::Emitter& emitter)
      : options_(options),
        command_file_(std::move(command_file)),
        files_(files),
        poller_(poller),
        clock_(clock),
        emitter_(emitter) {}

  // Each --binary of `options` must be an ELF file, except that a collector's may be missing.
  Result<> check_binaries(const Options& options);

  // The files that are at the named paths now.
  std::vector<SharedFile> open(const process::Rules& rules);

  // A look that began at `began` has ended. This sets up the next.
  void watch(const process::Rules& rules, std::uint64_t began);
  void look_by(std::uint64_t time) { due_ns_ = std::min(due_ns_, time); }
  // When the next look is due. Not every change shows in a directory, so time alone brings one too.
  std::uint64_t next_look();

 private:
  [[nodiscard]] std::vector<std::string> directories(const process::Rules& rules) const;

  const Options& options_;
  const std::string command_file_;
  CodeFiles& files_;
  Poller& poller_;
  const Clock& clock_;
  emit::Emitter& emitter_;
  Fd inotify_;
  std::set<int> watches_;
  std::uint64_t earliest_ns_ = 0, due_ns_ = UINT64_MAX;
};

}  // namespace proctap::attach
