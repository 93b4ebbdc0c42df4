#include "beam/io_calls.h"

#include <algorithm>
#include <array>
#include <map>

#include "beam/transfers.h"

namespace proctap::beam {
namespace {

using functions::Effect;
using functions::Flow;
using functions::Instruction;
using functions::Probing;

constexpr std::array<IoFunction, 17> kIoFunctions{{
    {"read", true},
    {"readv", true},
    {"pread", true},
    {"preadv", true},
    {"recv", true, IoForm::plain, 3},
    {"recvfrom", true, IoForm::address, 3},
    {"recvmsg", true, IoForm::message, 2},
    {"recvmmsg", true, IoForm::messages, 3},
    {"write"},
    {"writev"},
    {"pwrite"},
    {"pwritev"},
    {"sendfile"},
    {"send"},
    {"sendto", false, IoForm::address},
    {"sendmsg", false, IoForm::message},
    {"sendmmsg", false, IoForm::messages},
}};

// Large-file and fortified builds call pread64 and __read_chk. The second kind has one argument
// more, the size of the buffer, before its flags.
std::optional<IoFunction> io_function_called(std::string_view symbol) {
  const bool is_checked = symbol.starts_with("__") && symbol.ends_with("_chk");
  if (is_checked) symbol = symbol.substr(2, symbol.size() - 6);
  if (symbol.ends_with("64")) symbol.remove_suffix(2);
  const auto* found = std::ranges::find(kIoFunctions, symbol, &IoFunction::name);
  if (found == kIoFunctions.end()) return {};
  IoFunction function = *found;
  if (is_checked && function.flags) ++*function.flags;
  if (is_checked) ++function.address;
  return function;
}

// A probe costs least on an instruction that the kernel emulates, such as the branch on the result.
// It stays short of any call, which may have a probe of its own.
Result<std::uint64_t> place_for_result(Arch arch, std::span<const Instruction> after) {
  const functions::RegisterSet result = functions::bit_of(result_register(arch));
  std::optional<std::uint64_t> stepped;
  for (const Instruction& each : after) {
    if (each.flow == Flow::call && stepped) break;
    if (each.probing == Probing::emulated) return each.address;
    if (each.probing == Probing::stepped && !stepped) stepped = each.address;
    if (each.effect == Effect::unknown || (each.writes & result) != 0) break;
  }
  if (stepped) return *stepped;
  return Error{"the kernel cannot probe the instruction after it"};
}

}  // namespace

std::vector<IoCall> find_io_calls(const Image& vm) {
  const functions::FileCode& code = vm.code;
  std::map<std::uint64_t, IoFunction> by_slot;
  for (const auto& [slot, symbol] : code.imports()) {
    if (const auto function = io_function_called(symbol)) by_slot.emplace(slot, *function);
  }
  // A range rules out most addresses quickly.
  std::uint64_t stubs_begin = UINT64_MAX;
  std::uint64_t stubs_end = 0;
  for (const auto& [header, index] : vm.file.sections()) {
    if (!code.is_stub(header.sh_addr)) continue;
    stubs_begin = std::min(stubs_begin, header.sh_addr);
    stubs_end = std::max(stubs_end, header.sh_addr + header.sh_size);
  }
  const auto function_at = [&](std::uint64_t slot_or_stub) {
    const auto found = by_slot.find(slot_or_stub);
    if (found != by_slot.end() || slot_or_stub < stubs_begin || slot_or_stub >= stubs_end)
      return found;
    return by_slot.find(code.slot_of_stub(slot_or_stub));
  };

  std::map<std::uint64_t, functions::Extent> callers;
  std::vector<IoCall> calls;
  visit_possible_uses(vm, [&](std::uint64_t from, std::uint64_t to) {
    if (function_at(to) == by_slot.end()) return;
    if (const auto extent = code.extent_at(from)) callers.emplace(extent->start, *extent);
  });
  for (const auto& [start, extent] : callers) {
    const std::vector<Instruction> all = code.decode(extent);
    for (auto each = all.begin(); each != all.end(); ++each) {
      const auto found = function_at(each->target != 0 ? each->target : each->reference);
      if (found == by_slot.end()) continue;
      const bool is_call = each->flow == Flow::call && each->probing != Probing::refused;
      calls.push_back({found->second, start, each->address,
                       is_call ? place_for_result(code.arch(), {each + 1, all.end()})
                               : Error{"it is reached by a jump or through a register"}});
    }
    if (const std::uint64_t end = all.empty() ? start : all.back().end(); extent.holds(end)) {
      calls.push_back({{"the C library"}, start, end, Error{"the code cannot be decoded"}});
    }
  }
  return calls;
}

}  // namespace proctap::beam
