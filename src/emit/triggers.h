// --dump-on: what makes the flight recorder write.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/pattern.h"
#include "proctap/event.h"

namespace proctap::emit {

enum class Trigger : std::uint8_t { crash, exit, slow, marker, signal };
inline constexpr std::array<std::string_view, 5> kTriggerNames{"crash", "exit", "slow", "marker",
                                                               "signal"};

class Triggers {
 public:
  // Each text is a list with commas. No text at all means `crash`.
  static Result<Triggers> parse(std::span<const std::string> lists);

  [[nodiscard]] std::optional<Trigger> for_end(int wait_status) const;

  // `span` is null for a marker.
  std::optional<Trigger> for_hit(const MarkerInfo& info, const event::Span* span) {
    if (span != nullptr && !span->unfinished && slow_ns_ && span->duration_ns >= *slow_ns_) {
      return Trigger::slow;
    }
    return !patterns_.empty() && is_chosen(info) ? std::optional(Trigger::marker) : std::nullopt;
  }

  [[nodiscard]] bool needs_spans() const { return slow_ns_.has_value(); }
  [[nodiscard]] const std::vector<catalog::Pattern>& patterns() const { return patterns_; }

 private:
  Result<> add(std::string_view item);
  bool is_chosen(const MarkerInfo& info);

  bool crash_ = false, exit_ = false;
  std::optional<std::uint64_t> slow_ns_;
  std::vector<catalog::Pattern> patterns_;
  std::vector<std::optional<bool>> chosen_;  // by MarkerInfo::id
};

}  // namespace proctap::emit
