#include "usdt/nops.h"

#include <algorithm>
#include <array>

namespace proctap::usdt {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kLongestInstruction = 15;
constexpr std::string_view kArm64Nop = "\x1f\x20\x03\xd5";

// For processors without a long nop, the GNU assembler copies %rsi to itself.
constexpr std::array kCopiesOfRsi{"\x48\x89\xf6"sv, "\x48\x8d\x76\0"sv, "\x48\x8d\x74\x26\0"sv,
                                  "\x48\x8d\xb6\0\0\0\0"sv, "\x48\x8d\xb4\x26\0\0\0\0"sv};

// The size of a ModRM byte with the SIB byte and the displacement that it calls for.
std::size_t operand_size(unsigned modrm, unsigned sib) {
  const unsigned mode = modrm >> 6U;
  if (mode == 3) return 1;
  const bool has_sib = (modrm & 7U) == 4;
  const bool is_absolute = mode == 0 && ((has_sib ? sib : modrm) & 7U) == 5;
  const std::size_t displacement = mode == 2 || is_absolute ? 4 : mode;
  return (has_sib ? 2 : 1) + displacement;
}

// `code` starts after any operand-size and segment prefixes. 0 if it is no nop.
std::size_t unprefixed_size(std::string_view code) {
  const auto byte = [&](std::size_t at) -> unsigned {
    return at < code.size() ? static_cast<unsigned char>(code[at]) : 0xffU;
  };
  const std::size_t rex = (byte(0) & 0xf0U) == 0x40 ? 1 : 0;
  // With the lowest bit of a REX prefix, 0x90 exchanges %rax and %r8.
  if (byte(rex) == 0x90) return rex == 1 && (byte(0) & 1U) != 0 ? 0 : rex + 1;
  if (byte(rex) == 0x0f && byte(rex + 1) == 0x1f && (byte(rex + 2) & 0x38U) == 0) {
    return rex + 2 + operand_size(byte(rex + 2), byte(rex + 3));
  }
  const auto* copy = std::ranges::find_if(
      kCopiesOfRsi, [&](std::string_view each) { return code.starts_with(each); });
  return copy != kCopiesOfRsi.end() ? copy->size() : 0;
}

}  // namespace

std::string_view leading_nop(std::string_view code, Arch arch) {
  if (arch == Arch::arm64) return code.substr(0, code.starts_with(kArm64Nop) ? 4 : 0);
  code = code.substr(0, kLongestInstruction);
  const std::size_t prefixes = std::min(code.find_first_not_of("\x66\x2e"), code.size());
  const std::size_t rest = unprefixed_size(code.substr(prefixes));
  return code.substr(0, rest != 0 && prefixes + rest <= code.size() ? prefixes + rest : 0);
}

}  // namespace proctap::usdt
