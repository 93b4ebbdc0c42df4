// The machine code of a file, and what is known of where its functions begin and end.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "functions/instruction.h"

namespace proctap::functions {

inline constexpr std::uint64_t kLongestStub = 16;  // bytes, and more than any one instruction has

// A function, or a part of one that the compiler has moved away. An instruction begins at `start`.
struct Extent {
  std::uint64_t start = 0, size = 0;
  bool has_landing_pads = false;  // an exception can resume in it, where no jump leads

  [[nodiscard]] bool holds(std::uint64_t address) const { return address - start < size; }
};

class Code {
 public:
  virtual ~Code() = default;

  [[nodiscard]] virtual Arch arch() const = 0;
  // Fewer than fill the extent if some cannot be read or decoded.
  [[nodiscard]] virtual std::vector<Instruction> decode(const Extent& extent) const = 0;
  [[nodiscard]] virtual std::optional<Extent> extent_at(std::uint64_t address) const = 0;
  // Whether the address is in a table of stubs that lead to other files.
  [[nodiscard]] virtual bool is_stub(std::uint64_t address) const = 0;
  // The function of this same file that a stub leads to, or 0.
  [[nodiscard]] virtual std::uint64_t behind_stub(std::uint64_t address) const = 0;
  // Whether the stack is known to be deeper there than when the function was entered.
  [[nodiscard]] virtual bool has_frame_at(std::uint64_t address) const = 0;
};

}  // namespace proctap::functions
