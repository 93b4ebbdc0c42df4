// What code a process had where, at one moment.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace proctap::stacks {

class Module;

// It never changes once it is shared: a process that maps more gets another.
struct CodeMap {
  struct Range {
    std::uint64_t start = 0, end = 0, offset = 0;
    std::shared_ptr<Module> module;
  };
  std::vector<Range> ranges;  // ascending, and apart

  // Null if the address is in no file.
  [[nodiscard]] const Range* find(std::uint64_t address) const {
    const auto found = std::ranges::upper_bound(ranges, address, {}, &Range::end);
    return found != ranges.end() && found->start <= address ? &*found : nullptr;
  }
};

}  // namespace proctap::stacks
