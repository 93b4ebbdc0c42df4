#include "beam/uses.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "functions/body.h"

namespace proctap::beam {
namespace {

// Is given all that may be an instruction which leads to an address, or loads from one that is
// relative to itself.
using UseVisitor = std::function<void(std::uint64_t from, std::uint64_t to)>;

template <typename T>
std::int64_t signed_at(std::string_view code, std::size_t at) {
  T value{};
  if (at + sizeof value <= code.size()) std::memcpy(&value, code.data() + at, sizeof value);
  return value;
}

void visit_possible_x86(std::string_view code, std::uint64_t start, const UseVisitor& visit) {
  for (std::size_t at = 0; at < code.size(); ++at) {
    const auto opcode = static_cast<std::uint8_t>(code[at]);
    const bool is_long_branch = (opcode & 0xf0U) == 0x80 && at > 0 && code[at - 1] == 0x0f;
    const bool is_relative_operand = (opcode & 0xc7U) == 0x05;  // as a ModRM byte
    if (opcode == 0xe8 || opcode == 0xe9 || is_long_branch || is_relative_operand) {
      visit(start + at, start + at + 5 + signed_at<std::int32_t>(code, at + 1));
    } else if (opcode == 0xeb || (opcode & 0xf0U) == 0x70) {
      visit(start + at, start + at + 2 + signed_at<std::int8_t>(code, at + 1));
    }
  }
}

void visit_possible_arm64(std::string_view code, std::uint64_t start, const UseVisitor& visit) {
  constexpr std::size_t kPiece = 4096;
  for (std::size_t at = 0; at < code.size(); at += kPiece) {
    for (const auto& each : functions::decode_arm64(code.substr(at, kPiece), start + at)) {
      if (each.target != 0) visit(each.address, each.target);
      if (each.loads_reference) visit(each.address, each.reference);
    }
  }
}

}  // namespace

PossibleUses find_possible_uses(const Image& image, const std::set<std::uint64_t>& targets) {
  const functions::FileCode& code = image.code();
  // A range rules out most addresses quickly.
  std::uint64_t stubs_begin = UINT64_MAX;
  std::uint64_t stubs_end = 0;
  for (const auto& [header, index] : image.file().sections()) {
    if (!code.is_stub(header.sh_addr)) continue;
    stubs_begin = std::min(stubs_begin, header.sh_addr);
    stubs_end = std::max(stubs_end, header.sh_addr + header.sh_size);
  }
  const std::vector<std::uint64_t> sorted(targets.begin(), targets.end());
  PossibleUses uses;
  const auto note = [&](std::uint64_t from, std::uint64_t to) {
    if (to == 0 || !std::ranges::binary_search(sorted, to)) return;
    if (const auto extent = code.extent_at(from)) uses[extent->start].insert(to);
  };
  const UseVisitor visit = [&](std::uint64_t from, std::uint64_t to) {
    note(from, to);
    if (to < stubs_begin || to >= stubs_end) return;
    note(from, code.slot_of_stub(to));
    note(from, code.behind_stub(to));
  };
  const auto search = code.arch() == Arch::x86_64 ? visit_possible_x86 : visit_possible_arm64;
  for (const GElf_Phdr& segment : image.file().loads()) {
    if ((segment.p_flags & PF_X) != 0) search(image.read(segment).content, segment.p_vaddr, visit);
  }
  return uses;
}

Transfers find_transfers(const Image& image, const PossibleUses& uses,
                         const std::set<std::uint64_t>& functions) {
  Transfers transfers;
  for (const auto& [start, targets] : uses) {
    std::vector<std::uint64_t> used;
    std::ranges::set_intersection(targets, functions, std::back_inserter(used));
    const auto extent = image.function_at(start);
    if (used.empty() || !extent) continue;
    const functions::Body body(image.code(), *extent, {}, false);
    for (const std::uint64_t target : used) {
      std::ranges::copy(body.transfers_to(target), std::back_inserter(transfers[target]));
    }
  }
  for (auto& [target, all] : transfers) std::ranges::reverse(all);
  return transfers;
}

}  // namespace proctap::beam
