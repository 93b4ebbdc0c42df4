#include "stacks/snapshot.h"

#include <cstring>

#include "kernel/record.h"
#include "stack_wire.h"

namespace proctap::stacks {
namespace {

// Where pt_regs has each register. On arm64 the two orders are the same.
constexpr std::array<std::uint8_t, 17> kX86Positions{10, 12, 11, 5, 13, 14, 4, 19, 9,
                                                     8,  7,  6,  3, 2,  1,  0, 16};

}  // namespace

Snapshot::Snapshot(std::string_view bytes) {
  kernel::RecordReader reader(bytes);
  const auto saved = reader.take<std::array<std::uint64_t, WIRE_STACK_REGISTERS>>();
  for (std::size_t i = 0; i < registers_.size(); ++i) {
    registers_[i] = saved[kOnArm64 ? i : kX86Positions[i]];
  }
  while (!reader.rest().empty()) {
    const auto piece = reader.take<wire_piece>();
    pieces_.push_back({piece.address, reader.take_bytes(piece.size)});
  }
}

std::optional<std::uint64_t> Snapshot::word_at(std::uint64_t address) const {
  std::uint64_t word = 0;
  for (const Piece& piece : pieces_) {
    const std::uint64_t offset = address - piece.address;
    if (offset >= piece.bytes.size() || piece.bytes.size() - offset < sizeof(word)) continue;
    std::memcpy(&word, &piece.bytes[offset], sizeof(word));
    return word;
  }
  return {};
}

std::uint64_t without_signature(std::uint64_t address) {
#if defined(__aarch64__)
  // XPACLRI knows which bits this kernel signs, and does nothing on a processor that signs none.
  asm("mov x30, %0; hint #7; mov %0, x30" : "+r"(address) : : "x30");
#endif
  return address;
}

}  // namespace proctap::stacks
