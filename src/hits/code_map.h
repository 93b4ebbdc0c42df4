// What code a process has where, for naming the frames of a stack.
#pragma once

#include <cstdint>

#include "proctap/event.h"

namespace proctap::hits {

// It never changes: a process that maps more gets another.
class CodeMap {
 public:
  virtual ~CodeMap() = default;

  // A call can be its function's last instruction, so a return address is looked up one byte back.
  // The frame's texts are valid for as long as the map.
  [[nodiscard]] virtual Frame resolve(std::uint64_t address, bool is_return_address) const = 0;
};

}  // namespace proctap::hits
