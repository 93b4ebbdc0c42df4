#include "beam/late_callbacks.h"

#include <algorithm>

#include "functions/abi.h"

namespace proctap::beam {
namespace {

constexpr std::size_t kMostFollowed = 1024;  // functions

// What some functions do, with all those of the file that they call.
struct Reach {
  std::set<std::uint64_t> variables;
  std::set<std::uint64_t> accessed;  // the variables that are read or written by their own address
  bool takes_function = false;       // its address, and not to call it
  bool is_whole = true;
};

Reach reach_of(const Image& image, std::vector<std::uint64_t> pending) {
  Reach reach;
  std::set<std::uint64_t> seen;
  for (std::size_t next = 0; next < pending.size() && reach.is_whole; ++next) {
    const std::uint64_t behind = image.code().behind_stub(pending[next]);
    const auto extent = image.code().extent_at(behind != 0 ? behind : pending[next]);
    if (!extent || !seen.insert(extent->start).second) continue;
    const std::vector<functions::Instruction> all = image.code().decode(*extent);
    reach.is_whole = seen.size() < kMostFollowed && !image.code().is_over_limit();
    reach.variables.merge(image.variables_in(all));
    for (const functions::Instruction& each : all) {
      if (each.target != 0 && !extent->holds(each.target)) pending.push_back(each.target);
      std::uint64_t value = each.reference;
      if (each.loads_reference) {
        reach.accessed.insert(each.reference);
        value = image.pointer_at(each.reference).value_or(0);
      }
      if (value == 0 || !image.function_at(value)) continue;
      if (each.flow == functions::Flow::next) {
        reach.takes_function = true;
      } else {
        pending.push_back(value);
      }
    }
  }
  return reach;
}

std::vector<std::uint64_t> constructors_of(const Image& image) {
  const auto* table = image.file().find(".init_array");
  const std::uint64_t count = table != nullptr ? table->header.sh_size / functions::kWord : 0;
  std::vector<std::uint64_t> constructors(std::min<std::uint64_t>(count, kMostFollowed));
  for (std::size_t i = 0; i < constructors.size(); ++i) {
    constructors[i] = image.pointer_at(table->header.sh_addr + i * functions::kWord).value_or(0);
  }
  return constructors;
}

// The first callback has the address of the table, which every driver_init takes.
bool uses_callback(const Reach& reach, const Driver& driver) {
  return std::ranges::any_of(kCallbackKinds, [&](const CallbackKind& kind) {
    return (kind.slot == 0 ? reach.accessed : reach.variables).contains(driver.entry + kind.slot);
  });
}

bool uses_table(const Image& image, const Reach& reach, const Driver& driver) {
  const auto is_in_table = [&](std::uint64_t at) { return at - driver.entry < kSizeOfEntry; };
  return std::ranges::any_of(reach.variables, is_in_table) ||
         std::ranges::any_of(reach.accessed, [&](std::uint64_t slot) {
           return is_in_table(image.pointer_at(slot).value_or(0));
         });
}

}  // namespace

// Constructors take the addresses of destructors, so for them only a use of the table counts.
bool may_set_callbacks(const Image& image, std::span<const Driver> drivers) {
  const auto init = image.function(kDriverSymbol);
  const Reach of_init = reach_of(image, {init ? init->start : 0});
  if (of_init.takes_function || !of_init.is_whole) return true;
  const Reach of_constructors = reach_of(image, constructors_of(image));
  return std::ranges::any_of(drivers, [&](const Driver& driver) {
    return uses_callback(of_init, driver) || uses_table(image, of_constructors, driver);
  });
}

}  // namespace proctap::beam
