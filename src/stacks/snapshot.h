// A thread's registers and parts of its stack, as they were at one moment.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace proctap::stacks {

#if defined(__aarch64__)
inline constexpr bool kOnArm64 = true;
#else
inline constexpr bool kOnArm64 = false;
#endif

// Registers go by their DWARF numbers.
inline constexpr std::size_t kFramePointer = kOnArm64 ? 29 : 6;
inline constexpr std::size_t kStackPointer = kOnArm64 ? 31 : 7;
inline constexpr std::size_t kReturnAddress = kOnArm64 ? 30 : 16;
inline constexpr std::size_t kProgramCounter = kOnArm64 ? 32 : 16;
using Registers = std::array<std::optional<std::uint64_t>, kProgramCounter + 1>;

class Snapshot {
 public:
  // `bytes` are a stack of the kind WIRE_STACK_MEMORY, or its first part, and must outlive this.
  explicit Snapshot(std::string_view bytes);

  [[nodiscard]] const Registers& registers() const { return registers_; }
  // None if that memory was not copied.
  [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t address) const;

 private:
  struct Piece {
    std::uint64_t address;
    std::string_view bytes;
  };

  Registers registers_;
  std::vector<Piece> pieces_;
};

// Removes the signature that arm64's pointer authentication puts into a return address.
std::uint64_t without_signature(std::uint64_t address);

}  // namespace proctap::stacks
