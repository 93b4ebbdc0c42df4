// Remembers which selectors have matched, through reloads, and explains those that never did.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernel/controls.h"
#include "kernel/map.h"
#include "process/rules.h"
#include "target/containers.h"

namespace proctap::process {

struct UnmatchedSelector {
  std::string text;  // as it was given, without its option
  Error why;
};

class MatchHistory {
 public:
  MatchHistory(kernel::Controls controls, kernel::Map<wire_near_miss_key, wire_near_miss>& misses)
      : controls_(controls), misses_(misses) {}

  // Call it before rules of a new generation are published.
  void begin(std::uint32_t generation, const Selectors& selectors);

  // Of the present selectors.
  std::vector<UnmatchedSelector> unmatched(const target::Containers::List& containers);

 private:
  struct Outcome {
    bool matched = false;
    std::map<wire_near_miss_kind, wire_near_miss> misses{};  // the most telling first
  };

  void collect();

  kernel::Controls controls_;
  kernel::Map<wire_near_miss_key, wire_near_miss>& misses_;
  std::uint32_t generation_ = 0;
  std::vector<NumberedSelector> selectors_;
  std::map<NumberedSelector, Outcome> outcomes_;
};

}  // namespace proctap::process
