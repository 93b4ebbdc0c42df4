#include "beam/io_calls.h"

#include <algorithm>
#include <array>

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

IoImports find_io_imports(const Image& vm) {
  IoImports imports;
  for (const auto& [slot, symbol] : vm.code().imports()) {
    if (const auto function = io_function_called(symbol)) imports.emplace(slot, *function);
  }
  return imports;
}

std::vector<IoCall> find_io_calls(const Image& vm, const IoImports& imports,
                                  const PossibleUses& uses) {
  const functions::FileCode& code = vm.code();
  const auto is_import = [&](std::uint64_t slot) { return imports.contains(slot); };
  std::vector<IoCall> calls;
  for (const auto& [start, targets] : uses) {
    const auto extent = vm.function_at(start);
    if (!extent || std::ranges::none_of(targets, is_import)) continue;
    const std::vector<Instruction> all = code.decode(*extent);
    for (auto each = all.begin(); each != all.end(); ++each) {
      const std::uint64_t used = each->target != 0 ? each->target : each->reference;
      if (used == 0) continue;
      const auto found = imports.find(is_import(used) ? used : code.slot_of_stub(used));
      if (found == imports.end()) continue;
      const bool is_call = each->flow == Flow::call && each->probing != Probing::refused;
      calls.push_back({found->second, start, each->address,
                       is_call ? place_for_result(code.arch(), {each + 1, all.end()})
                               : Error{"it is reached by a jump or through a register"}});
    }
    if (const std::uint64_t end = all.empty() ? start : all.back().end(); extent->holds(end)) {
      calls.push_back({{"the C library"}, start, end, Error{"the code cannot be decoded"}});
    }
  }
  return calls;
}

}  // namespace proctap::beam
