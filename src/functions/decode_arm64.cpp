// Every instruction has four bytes, so a few masks tell all that matters. They also cover pointer
// authentication, which Capstone 4 does not.
#include <cstring>

#include "functions/instruction.h"

namespace proctap::functions {
namespace {

constexpr std::uint8_t kWidth = 4;

struct Word {
  std::uint32_t bits = 0;

  [[nodiscard]] bool is(std::uint32_t mask, std::uint32_t value) const {
    return (bits & mask) == value;
  }
  [[nodiscard]] std::uint64_t field(unsigned first, unsigned count) const {
    return bits >> first & ((1U << count) - 1);
  }
  // Sign-extended, as two's complement.
  [[nodiscard]] std::uint64_t signed_field(unsigned first, unsigned count) const {
    const std::uint64_t sign = std::uint64_t{1} << (count - 1);
    return (field(first, count) ^ sign) - sign;
  }
};

void read_flow(Word word, Instruction& result) {
  const auto leads = [&](Flow flow, std::uint64_t words) {
    result.flow = flow;
    result.target = result.address + words * kWidth;
    result.probing = Probing::emulated;
  };
  if (word.is(0x7c000000, 0x14000000)) {  // b, bl
    leads(word.field(31, 1) != 0 ? Flow::call : Flow::jump, word.signed_field(0, 26));
  } else if (word.is(0xff000000, 0x54000000) || word.is(0x7e000000, 0x34000000)) {  // b.cond, cbz
    leads(Flow::branch, word.signed_field(5, 19));
  } else if (word.is(0x7e000000, 0x36000000)) {  // tbz
    leads(Flow::branch, word.signed_field(5, 14));
  } else if (word.is(0xfe9f0000, 0xd61f0000)) {  // br, blr, ret, and those that authenticate
    constexpr std::array kFlows{Flow::indirect_jump, Flow::call, Flow::ret, Flow::trap};
    result.flow = kFlows.at(word.field(21, 2));
    result.probing = word.is(0x0100fc1f, 0) ? Probing::emulated : Probing::refused;
    if (result.flow == Flow::indirect_jump) {
      result.destination = in_register(Arch::arm64, static_cast<Register>(word.field(5, 5)));
    }
  } else if (word.is(0xffe0001f, 0xd4200000) || word.is(0xffff0000, 0)) {  // brk, udf
    result.flow = Flow::trap;
    result.probing = Probing::refused;
  } else if (word.is(0xff000000, 0xd4000000) || word.is(0x3f000000, 0x08000000) ||
             (word.is(0xffe00000, 0xd5000000) && !word.is(0xfffff01f, 0xd503201f))) {
    result.probing = Probing::refused;  // system calls, exclusive accesses, and changes of state
  }
}

// An address takes two instructions. This is what each register got from the first. A small library
// has its code in page 0.
using Pages = std::array<std::optional<std::uint64_t>, 32>;

void read_reference(Word word, Pages& pages, Instruction& result) {
  const std::optional<std::uint64_t> page = pages.at(word.field(5, 5));
  if (word.is(0x1f000000, 0x10000000)) {  // adr, adrp
    const std::uint64_t distance = word.signed_field(5, 19) << 2U | word.field(29, 2);
    if (word.field(31, 1) == 0) {
      result.reference = result.address + distance;
    } else {
      pages.at(word.field(0, 5)) = (result.address & ~std::uint64_t{0xfff}) + (distance << 12U);
    }
  } else if (word.is(0xffc00000, 0x91000000) && page) {  // add
    result.reference = *page + word.field(10, 12);
  } else if (word.is(0xffc00000, 0xf9400000) && page) {  // ldr
    result.reference = *page + word.field(10, 12) * 8;
    result.loads_reference = true;
  } else if (word.is(0x3b000000, 0x18000000)) {  // ldr of a literal
    result.reference = result.address + word.signed_field(5, 19) * kWidth;
    result.loads_reference = true;
  }
}

void read_offset(Word word, Instruction& result) {
  const bool adds = word.is(0xffc00000, 0x91000000);
  const bool loads = word.is(0x3fc00000, 0x39400000);
  const bool accesses = loads || word.is(0x3fc00000, 0x39000000);  // or stores
  if (adds || loads || word.is(0x1f000000, 0x10000000)) {          // or adr, adrp
    result.writes = bit_of(static_cast<Register>(word.field(0, 5)));
  }
  if ((!adds && !accesses) || word.field(5, 5) == stack_pointer(Arch::arm64)) return;
  result.base = static_cast<Register>(word.field(5, 5));
  result.offset = word.field(10, 12) << (accesses ? word.field(30, 2) : 0);
}

}  // namespace

std::vector<Instruction> decode_arm64(std::string_view code, std::uint64_t address) {
  std::vector<Instruction> instructions;
  Pages pages{};
  Word previous;
  for (; address % kWidth == 0 && code.size() >= kWidth; address += kWidth) {
    Word word;
    std::memcpy(&word.bits, code.data(), kWidth);
    code.remove_prefix(kWidth);
    Instruction& result = instructions.emplace_back(Instruction{address, kWidth});
    read_flow(word, result);
    read_reference(word, pages, result);
    read_offset(word, result);
    // A switch adds its table's entry to an address just before it jumps.
    if (result.flow == Flow::indirect_jump && previous.is(0xff000000, 0x8b000000) &&
        previous.field(0, 5) == word.field(5, 5)) {
      result.flow = Flow::table_jump;
    }
    previous = word;
  }
  return instructions;
}

}  // namespace proctap::functions
