// The switches and counters that the tracer shares with the running BPF programs.
#pragma once

#include <cstdint>

#include "kernel/record.h"
#include "proctap/options.h"
#include "wire.h"

namespace proctap::kernel {

// A title stands for a forked process's command line, so whatever hides those hides it.
inline bool shows_titles(const Options& options) {
  return !options.no_argv && options.events.fork && options.events.exec;
}

// A view: copies all control the same programs.
class Controls {
 public:
  explicit Controls(wire_shared& shared) : shared_(&shared) {}

  // Sets what a reload can change.
  void configure(const Options& options) {
    live(shared_->slower_than) =
        static_cast<__u64>(options.slower_than.value_or(std::chrono::nanoseconds{0}).count());
    live(shared_->rate_limit) = options.rate_limit;
    live(shared_->with_argv) = !options.no_argv && (options.events.exec || options.failed_execs);
    live(shared_->with_env) = !options.env.empty() && options.events.exec;
    live(shared_->with_titles) = shows_titles(options);
    live(shared_->with_signals) = options.signals;
    live(shared_->wake_on_exec) = options.chooses_sites();
  }

  void wake_at_forks() { live(shared_->wake_on_fork) = 1; }
  void set_link_state(std::uint32_t id, std::uint32_t state) { live(shared_->links[id]) = state; }

  // A program that is running now may go on reading the previous rules.
  void publish_rules(const wire_rules& rules) {
    const std::uint32_t spare = shared_->active_rules ^ 1U;
    shared_->rules[spare] = rules;
    live(shared_->active_rules) = spare;
  }

  // Whether a process has matched the selector that has this number in that generation of rules.
  [[nodiscard]] bool has_matched(std::uint32_t generation, std::size_t selector) const {
    return live(shared_->matched[generation & 1U][selector]) != 0;
  }
  void set_matched(std::uint32_t generation, std::size_t selector, bool matched) {
    live(shared_->matched[generation & 1U][selector]) = matched;
  }

  // The whole path of the root of our cgroup namespace. Empty unless --cgroup can be used.
  [[nodiscard]] const char* home_cgroup() const { return shared_->home_cgroup; }

  // Says what should wake the tracer, and returns what it was before.
  wire_sleep set_sleep(wire_sleep sleep) {
    return static_cast<wire_sleep>(live(shared_->asleep).exchange(sleep));
  }

  // Counts the records that the tracer should handle at once, even if its sink is congested.
  [[nodiscard]] std::uint64_t urgent_records() const { return live(shared_->actions); }
  [[nodiscard]] std::uint64_t lost(std::size_t stage) const {
    std::uint64_t sum = live(shared_->lost[stage]);
    for (wire_claim& claim : shared_->claims) sum += live(claim.lost[stage]);
    return sum;
  }
  // Whether a process has found the table of targets full since the last call.
  bool take_table_overflow() { return live(shared_->table_overflowed).exchange(0) != 0; }
  // A process given by pid in which a scan found a child; 0 if there is none.
  [[nodiscard]] std::int32_t named_parent() const { return shared_->named_parent; }

 private:
  wire_shared* shared_;
};

}  // namespace proctap::kernel
