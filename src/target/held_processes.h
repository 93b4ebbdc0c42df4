// The processes that are held, and until when each must be.
//
// All are held while a pattern has yet to match. After that, one that was started before is held
// until its loader has finished, which may bring more sites. One that could copy its code is held
// until it has started up, since that is when programs do so, and for some seconds if it is likely
// to. Once such a likely copier is armed, the tree stays held for its next run, and only the armed
// processes are let go, each in its time.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "target/habits.h"
#include "target/hold_question.h"

namespace proctap::target {

class HeldProcesses {
 public:
  // `copier_is_armed`: a named file may copy its code.
  HeldProcesses(Pid command, bool copier_is_armed);

  [[nodiscard]] bool contains(Pid pid) const { return processes_.contains(pid); }
  [[nodiscard]] std::vector<Pid> pids() const;
  [[nodiscard]] HoldNeed need() const { return need_; }
  // Whether one is a debugger, or has both threads and children, and so SIGCHLDs to compete for.
  [[nodiscard]] bool any_needs_failed_calls() const { return !need_failed_calls_.empty(); }
  [[nodiscard]] bool arms_each_child() const { return arms_each_child_; }

  void on_fork(Pid parent, Pid child);
  // `forks_unseen`: its children are not held, so it may have some.
  void on_thread(Pid pid, bool forks_unseen);
  void on_exec(Pid pid);
  // After the answer about that code. Pass `may_copy_code` only for the executable and for an armed
  // file, since many libraries have it.
  void on_code(Pid pid, Habits habits);
  // `pid` is 0 if the question was about no process.
  void on_answer(Pid pid, const HoldAnswer& answer, std::uint64_t now);
  // Whether the end of its loading is all that it is held for.
  [[nodiscard]] bool awaits_only_loader(Pid pid) const;
  void on_loaded(Pid pid);
  // By a signal, so that it does not go on starting up.
  void on_stopped(Pid pid);
  void forget(Pid pid);

  struct Review {
    bool all_may_go = false;
    std::vector<Pid> may_go{};  // ahead of the others
    bool any_is_starting = false;
  };
  Review review(std::uint64_t now);

 private:
  struct Process {
    Habits habits{};
    bool is_starting = false;
    bool has_armed_code = false, has_threads = false, has_children = false;
    std::uint64_t cpu_limit_ns = 0;  // at which it has started up, however busy it is
    std::uint64_t until_ns = 0;      // 0 unless it or an ancestor has armed code
  };

  static bool still_starts(Pid pid, Process& process);

  std::unordered_map<Pid, Process> processes_;
  HoldNeed need_ = HoldNeed::files;
  std::uint64_t plugins_until_ns_ = 0;
  std::unordered_set<Pid> need_failed_calls_;
  bool copier_is_armed_;
  bool arms_each_child_ = false;
};

}  // namespace proctap::target
