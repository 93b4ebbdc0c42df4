#include "target/held_processes.h"

#include <algorithm>

#include "base/clock.h"
#include "target/tracee.h"

namespace proctap::target {
namespace {

constexpr std::uint64_t kPluginTime = kSecond;
constexpr std::uint64_t kCopierTime = 5 * kSecond;
// A process has started up when it sleeps, or has had this much of a processor. Neither depends on
// how loaded the machine is.
constexpr std::uint64_t kStartingCpu = kSecond;

}  // namespace

HeldProcesses::HeldProcesses(Pid command, bool copier_is_armed)
    : processes_{{command, {}}}, copier_is_armed_(copier_is_armed) {}

std::vector<Pid> HeldProcesses::pids() const {
  std::vector<Pid> pids;
  pids.reserve(processes_.size());
  for (const auto& [pid, process] : processes_) pids.push_back(pid);
  return pids;
}

// The child's own stops can come before its parent's.
void HeldProcesses::on_fork(Pid parent, Pid child) {
  Process heir;
  if (const auto found = processes_.find(parent); found != processes_.end()) {
    heir = found->second;
    found->second.has_children = true;
    if (heir.has_threads) need_failed_calls_.insert(parent);
  }
  heir.cpu_limit_ns = 0;
  heir.has_threads = heir.has_children = false;
  const auto [position, is_new] = processes_.try_emplace(child, heir);
  if (is_new && heir.habits.calls_ptrace) need_failed_calls_.insert(child);
  position->second.until_ns = std::max(position->second.until_ns, heir.until_ns);
}

void HeldProcesses::on_thread(Pid pid, bool forks_unseen) {
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return;
  found->second.has_threads = true;
  if (found->second.has_children || forks_unseen) need_failed_calls_.insert(pid);
}

void HeldProcesses::on_exec(Pid pid) {
  Process& process = processes_[pid];
  need_failed_calls_.erase(pid);
  process = {.is_starting = need_ >= HoldNeed::files || copier_is_armed_,
             .has_children = process.has_children,
             .until_ns = process.until_ns};
}

void HeldProcesses::on_code(Pid pid, Habits habits) {
  Process& process = processes_[pid];
  Habits& own = process.habits;
  own.calls_ptrace |= habits.calls_ptrace;
  if (own.calls_ptrace) need_failed_calls_.insert(pid);
  own.changes_mappings |= habits.changes_mappings;
  if (habits.may_copy_code && process.has_armed_code && !std::exchange(own.may_copy_code, true)) {
    process.until_ns = std::max(process.until_ns, boot_now() + kCopierTime);
    copier_is_armed_ = true;
  }
}

void HeldProcesses::on_answer(Pid pid, const HoldAnswer& answer, std::uint64_t now) {
  if (std::exchange(need_, answer.need) != need_ && need_ == HoldNeed::plugins) {
    plugins_until_ns_ = now + kPluginTime;
  }
  arms_each_child_ |= answer.arms_each_child;
  if (pid == 0 || !answer.has_armed_code) return;
  Process& process = processes_[pid];
  process.until_ns = answer.keeps_breakpoints ? UINT64_MAX : std::max(process.until_ns, now);
  process.has_armed_code = true;
}

bool HeldProcesses::awaits_only_loader(Pid pid) const {
  const auto found = processes_.find(pid);
  return need_ == HoldNeed::nothing && !copier_is_armed_ && found != processes_.end() &&
         found->second.is_starting && !found->second.habits.changes_mappings;
}

void HeldProcesses::on_loaded(Pid pid) {
  if (awaits_only_loader(pid)) processes_[pid].is_starting = false;
}

void HeldProcesses::on_stopped(Pid pid) {
  const auto found = processes_.find(pid);
  if (found != processes_.end()) found->second.is_starting = false;
}

void HeldProcesses::forget(Pid pid) {
  processes_.erase(pid);
  need_failed_calls_.erase(pid);
}

bool HeldProcesses::still_starts(Pid pid, Process& process) {
  clockid_t clock{};
  if (!is_busy(pid) || ::clock_getcpuclockid(pid, &clock) != 0) return false;
  const std::uint64_t used = clock_ns(clock);
  if (process.cpu_limit_ns == 0) process.cpu_limit_ns = used + kStartingCpu;
  return used < process.cpu_limit_ns;
}

HeldProcesses::Review HeldProcesses::review(std::uint64_t now) {
  Review review;
  if (need_ >= HoldNeed::files || now < plugins_until_ns_) return review;
  review.all_may_go = true;
  for (auto& [pid, process] : processes_) {
    process.is_starting = process.is_starting && still_starts(pid, process);
    review.any_is_starting |= process.is_starting;
    const bool may_launch_copier = copier_is_armed_ && process.until_ns == 0;
    if (process.is_starting || may_launch_copier || now < process.until_ns) {
      review.all_may_go = false;
    } else if (copier_is_armed_) {
      review.may_go.push_back(pid);
    }
  }
  return review;
}

}  // namespace proctap::target
