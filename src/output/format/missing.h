// What is missing from a run, in words. The text may hold a target's own bytes.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/duration_text.h"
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
  return text.append(stage_name(lost)).append(" (").append(kCauses.at(stage)).append(")");
}

// "late in /bin/sh, for 2.00ms: it ran before it was armed"
inline std::string describe(const event::Gap& gap) {
  std::string text(reason_name(gap));
  if (gap.merged != 0) text += " (" + std::to_string(gap.merged) + " merged)";
  if (!gap.file.empty()) text.append(" in ").append(gap.file);
  text += gap.duration_ns ? ", for " + duration_text(*gap.duration_ns) : ", until further notice";
  if (!gap.detail.empty()) text.append(": ").append(gap.detail);
  return text;
}

}  // namespace proctap::output
