// What code a process had where, now and a short while ago.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace proctap::stacks {

class Module;

// When a mapping was there, as far as that is known.
struct Lifetime {
  std::uint64_t since_ns = 0, until_ns = UINT64_MAX;

  [[nodiscard]] bool covers(std::uint64_t time) const {
    return since_ns <= time && time < until_ns;
  }
};

// It never changes once it is shared: a process that maps more gets another.
struct CodeMap {
  struct Range {
    std::uint64_t start = 0, end = 0, offset = 0;
    std::shared_ptr<Module> module;
    Lifetime lifetime{};
  };
  std::vector<Range> ranges;          // ascending, and apart
  std::vector<Range> former;          // those that have been replaced, the oldest first
  std::uint64_t former_until_ns = 0;  // the latest of theirs

  // Null if the address was in no file at that time.
  [[nodiscard]] const Range* find(std::uint64_t address, std::uint64_t time) const {
    const auto holds = [&](const Range& range) {
      return range.start <= address && address < range.end && range.lifetime.covers(time);
    };
    if (time < former_until_ns) {
      if (const auto old = std::ranges::find_if(former, holds); old != former.end()) return &*old;
    }
    const auto found = std::ranges::upper_bound(ranges, address, {}, &Range::end);
    return found != ranges.end() && holds(*found) ? &*found : nullptr;
  }
};

}  // namespace proctap::stacks
