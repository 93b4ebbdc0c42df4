// Gives the kernel the rules that select processes, keeps them current, and scans with them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "emit/emitter.h"
#include "kernel/programs.h"
#include "process/process_table.h"
#include "process/program_files.h"
#include "process/rules.h"
#include "process/unmatched.h"
#include "target/containers.h"

namespace proctap::process {

// Containers that the rules have just come to select.
struct NewContainers {
  std::set<std::string, std::less<>> ids;
  std::uint64_t written_ns = 0;  // when the first of their files was written
  std::uint64_t selected_ns = 0;
};

class Selector {
 public:
  using Visit = std::function<void(std::string_view record)>;

  Selector(kernel::Programs& programs, target::Containers& containers, Poller& poller,
           emit::Emitter& emitter)
      : programs_(programs),
        containers_(containers),
        poller_(poller),
        emitter_(emitter),
        program_files_(programs.program_files(), programs),
        history_(programs.controls(), programs.near_misses()) {}

  // Changes nothing yet, but warns of what looks mistaken.
  Result<Rules> compile(const Options& options);
  // With other selectors than before, the next scan decides anew about every process.
  void install(const Selectors& selectors, Rules rules);
  void name_command(Pid pid, bool follow);
  [[nodiscard]] const Rules& rules() const { return rules_; }

  // Call it at every wake-up: a container's first process follows its runtime's file within
  // moments.
  NewContainers follow_containers();

  // These two look for changes that no tracepoint tells of, and may call for a scan: a path that
  // leads elsewhere; a change of user, a program that the dynamic loader has mapped, or room in a
  // table that was full.
  void resolve_paths();
  // Returns whether a process has found the table full since the last call.
  bool check_for_silent_changes();
  [[nodiscard]] bool needs_scan() const { return needs_scan_; }

  // Passes over all processes until nothing changes. If some stay in an exec throughout, another
  // scan is needed.
  Result<> scan(const Visit& visit);

  // From the kernel's table, which has the command before its exec. The name is left empty.
  [[nodiscard]] std::optional<Identity> identity_of(Pid pid) const;
  // Whether the processes that the run was for have all ended.
  [[nodiscard]] bool targets_have_ended(bool has_command) const;
  // The present selectors that have matched no process since they were first given.
  std::vector<UnmatchedSelector> unmatched() { return history_.unmatched(containers_.listed()); }

 private:
  Result<Rules> make(const Selectors& selectors);
  Result<> check_containers(const Selectors& selectors, Rules& rules);
  void remake_rules();
  void publish(Rules rules);
  Result<bool> scan_until_stable(kernel::ScanMode mode, const Visit& visit);
  void forget_ended();

  kernel::Programs& programs_;
  target::Containers& containers_;
  Poller& poller_;
  emit::Emitter& emitter_;
  ProgramFiles program_files_;
  MatchHistory history_;
  Selectors selectors_;
  Rules rules_, previous_rules_;  // a running program may still read the previous ones
  std::uint32_t generation_ = 0;
  std::uint32_t scanned_generation_ = 0;
  bool needs_scan_ = false;
};

}  // namespace proctap::process
