// Loss in words.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/event_fields.h"
#include "proctap/event.h"

namespace proctap::output {

// "12 events at ring_marker (the ring was full)"
inline std::string describe(const event::Lost& lost) {
  constexpr std::array<std::string_view, kLossStageNames.size() + 1> kCauses{
      "the ring was full; raise --ring-size",
      "the ring was full; raise --ring-size",
      "the table of targets was full",
      "the kernel skipped a nested call",
      "over --rate-limit",
      "a span could not be tracked",
      "the reader or the disk did not keep up",
      "a later release knows this stage"};
  const auto stage = static_cast<std::size_t>(lost.stage);
  std::string text = std::to_string(lost.count) + (lost.count == 1 ? " event at " : " events at ");
  return text.append(loss_stage_name(lost.stage))
      .append(" (")
      .append(kCauses.at(stage))
      .append(")");
}

}  // namespace proctap::output
