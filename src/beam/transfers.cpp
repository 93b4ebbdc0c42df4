// Decoding a whole VM would take a second. So its bytes are searched for what may be a transfer to
// one of the functions, and only the code around those is decoded.
#include "beam/transfers.h"

#include <algorithm>
#include <cstring>

#include "functions/body.h"

namespace proctap::beam {
namespace {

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

void visit_possible_uses(const Image& image, const UseVisitor& visit) {
  const auto search = image.code.arch() == Arch::x86_64 ? visit_possible_x86 : visit_possible_arm64;
  for (const GElf_Phdr& segment : image.file.loads()) {
    if ((segment.p_flags & PF_X) != 0) search(image.content_of(segment), segment.p_vaddr, visit);
  }
}

Transfers find_transfers(const Image& image, const std::set<std::uint64_t>& functions) {
  const functions::FileCode& code = image.code;
  const std::vector<std::uint64_t> sorted(functions.begin(), functions.end());
  const auto* stubs = image.file.find(".plt.sec");
  if (stubs == nullptr) stubs = image.file.find(".plt");
  std::map<std::uint64_t, std::set<std::uint64_t>> suspects;  // by the function that has them
  const UseVisitor note = [&](std::uint64_t from, std::uint64_t to) {
    const bool is_stub = stubs != nullptr && to - stubs->header.sh_addr < stubs->header.sh_size;
    if (is_stub) to = code.behind_stub(to);
    if (!std::ranges::binary_search(sorted, to)) return;
    if (const auto extent = code.extent_at(from)) suspects[extent->start].insert(to);
  };
  visit_possible_uses(image, note);

  Transfers transfers;
  for (const auto& [start, targets] : suspects) {
    const auto extent = code.extent_at(start);
    if (!extent) continue;
    const functions::Body body(code, *extent, {}, false);
    for (const std::uint64_t target : targets) {
      std::ranges::copy(body.transfers_to(target), std::back_inserter(transfers[target]));
    }
  }
  for (auto& [target, all] : transfers) std::ranges::reverse(all);
  return transfers;
}

}  // namespace proctap::beam
