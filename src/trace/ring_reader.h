// Takes the programs' records and hands each to the part that it is for. It also knows how long
// they may wait: a slow sink has the ring for a buffer.
#pragma once

#include <cstdint>
#include <optional>

#include "attach/address_spaces.h"
#include "hits/hits.h"
#include "kernel/controls.h"
#include "kernel/record_queue.h"
#include "stacks/stacks.h"
#include "trace/lifecycle.h"

namespace proctap::trace {

// How long to wait before a congested sink is asked again: about what a file takes to catch up.
inline constexpr std::uint64_t kCongestedWait = kMillisecond;

// How far the ring is read although the sink is congested, and so may refuse events.
enum class Force : std::uint8_t { none, to_last_urgent, all };

class RingReader {
 public:
  RingReader(const Options& options, kernel::RecordQueue records, kernel::Controls controls,
             process::ProcessTable& processes, hits::Hits& hits, attach::AddressSpaces& spaces,
             stacks::Stacks& stacks, Lifecycle& lifecycle, emit::Emitter& emitter)
      : with_stacks_(options.stack),
        stacks_(stacks),
        records_(std::move(records)),
        controls_(controls),
        processes_(processes),
        hits_(hits),
        spaces_(spaces),
        lifecycle_(lifecycle),
        emitter_(emitter) {}

  // Handles the records so far. Returns whether it got to the end. Events may then still be held
  // for their stacks.
  bool drain(Force force);
  // Writes those of them that are ready, and returns whether none is left.
  bool write_held(bool forced);
  // For a record from the ring or from a scan.
  void handle(std::string_view record);
  // Set once a record could not be handled, which ends the run.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

  // What it takes so that no process is lost, and no file is armed late.
  Force needed_force(std::uint64_t now);

  struct Sleep {
    std::uint64_t longest_ns;
    bool hushed;  // the side band is not to end it
  };
  // Tells the programs what to wake the tracer for. A held command rules out the longest sleep.
  Sleep prepare_sleep(std::uint64_t now, bool drained, bool command_is_held);

  [[nodiscard]] std::uint64_t size() const { return records_.size(); }
  // The most bytes that have waited since the last call.
  std::uint64_t take_peak() { return std::max(std::exchange(peak_, 0), records_.waiting()); }

 private:
  emit::SharedStack take_stack(std::string_view& record);
  std::uint64_t choose_wakeups(std::uint64_t now, bool drained, bool command_is_held);

  const bool with_stacks_;
  stacks::Stacks& stacks_;
  kernel::RecordQueue records_;
  kernel::Controls controls_;
  process::ProcessTable& processes_;
  hits::Hits& hits_;
  attach::AddressSpaces& spaces_;
  Lifecycle& lifecycle_;
  emit::Emitter& emitter_;

  std::optional<Error> failure_;
  std::uint64_t peak_ = 0;
  std::uint64_t urgent_handled_ = 0, urgent_seen_ns_ = 0;
  std::uint64_t seen_progress_ = 0, moved_ns_ = 0;
};

}  // namespace proctap::trace
