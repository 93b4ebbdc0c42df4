#include "trace/kernel_losses.h"

#include <utility>

#include "base/clock.h"
#include "target/procfs.h"

namespace proctap::trace {

std::optional<std::uint64_t> KernelLosses::read_counters() {
  const std::uint64_t previous = std::exchange(counters_read_ns_, boot_now());
  bool of_processes = false;
  for (std::size_t stage = 0; stage < WIRE_STAGES; ++stage) {
    const std::uint64_t total = programs_.controls().lost(stage);
    const std::uint64_t news = total - std::exchange(counted_[stage], total);
    losses_.add(static_cast<LossStage>(stage), news);
    of_processes |= news > 0 && (stage == WIRE_LOST_RING_PROCESS || stage == WIRE_LOST_RECURSION);
  }
  return of_processes ? std::optional(previous) : std::nullopt;
}

std::optional<std::uint64_t> KernelLosses::read_skipped_runs() {
  const std::uint64_t previous = std::exchange(skipped_read_ns_, boot_now());
  const std::uint64_t total = programs_.recursion_misses();
  const std::uint64_t news = total - std::exchange(skipped_, total);
  if (news == 0) return {};
  losses_.add(LossStage::recursion, news);
  // The exit program may be the one that did not run.
  programs_.targets().for_each([&](std::uint32_t tgid, const wire_target& entry) {
    if (!target::is_alive(entry.pid)) programs_.erase_target(tgid);
  });
  return previous;
}

}  // namespace proctap::trace
