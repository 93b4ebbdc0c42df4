// Where an argument is at the moment that its site is hit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace proctap {

enum class Arch : std::uint8_t { x86_64, arm64 };

// A register's position in the kernel's struct pt_regs, read as an array of 64-bit words. The
// program counter (16 on x86-64, 32 on arm64) holds the run-time address of the site, so a
// symbol is that register plus the distance from the site to the symbol.
using Register = std::uint8_t;

constexpr Register program_counter(Arch arch) { return arch == Arch::x86_64 ? 16 : 32; }

enum class IndexWidth : std::uint8_t { full, unsigned32, signed32 };

inline constexpr std::size_t kMostHops = 4;

// sum = base + (index << scale_shift) + displacement, with an absent register as 0.
// Each hop then makes it the 8 bytes at address `sum`, plus that hop.
// The argument is `size` bytes: those at address `sum`, or the low ones of `sum >> right_shift`.
// A value of 16 bytes is instead a constant, or has its low half in `base` and the rest in `index`.
struct Operand {
  enum class Kind : std::uint8_t { unsupported, value, memory };
  // For a text that the kernel makes from the value, in place of reading it from the target.
  enum class Spelling : std::uint8_t { none, beam_id, literal, beam_io };

  Kind kind = Kind::unsupported;
  std::uint8_t size = 8;
  bool is_signed = false;
  bool is_float = false;
  std::optional<Register> base{};
  std::optional<Register> index{};
  IndexWidth index_width = IndexWidth::full;
  std::uint8_t scale_shift = 0;
  std::uint8_t right_shift = 0;  // 8 for %ah
  std::int64_t displacement = 0;

  std::string text{};     // as its source spells it, such as -4@%edi
  std::string problem{};  // why it is unsupported

  std::vector<std::int64_t> hops{};
  // For a text of Go or Rust: the position among the site's operands of its length.
  std::optional<std::size_t> length{};
  Spelling spelling = Spelling::none;

  // Whether it has a size that no register has, as a long double and most structs do.
  [[nodiscard]] bool is_wide() const { return size > 8 || (size & (size - 1)) != 0; }
};

// The same text at every hit. It has 16 bytes at most.
inline Operand literal_operand(std::string_view text) {
  return {.kind = Operand::Kind::value,
          .displacement = static_cast<std::int64_t>(text.size()),
          .text = std::string(text),
          .spelling = Operand::Spelling::literal};
}

}  // namespace proctap
