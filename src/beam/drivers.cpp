#include "beam/drivers.h"

#include <fmt/core.h>

#include <algorithm>

namespace proctap::beam {
namespace {

constexpr std::string_view kEntryMark = "\xed\xee\xee\xfe";
constexpr std::uint32_t kMajorVersion = 3;  // a VM loads no other
constexpr std::uint32_t kFirstWithEmergencyClose = 2;

std::uint32_t number_at(const Image& image, std::uint64_t address) {
  return static_cast<std::uint32_t>(image.code().pointer_at(address));
}

}  // namespace

std::vector<Driver> find_drivers(const Image& image, bool are_built_in) {
  std::vector<Driver> drivers;
  for (const std::uint64_t mark : image.data_holding(kEntryMark)) {
    const std::uint64_t entry = mark - kMark;
    if (entry % sizeof(std::uint64_t) != 0 || number_at(image, entry + kMajor) != kMajorVersion) {
      continue;
    }
    Driver driver{image.text_at(image.pointer_at(entry + kName).value_or(0)), entry, are_built_in};
    const bool is_short = number_at(image, entry + kMinor) < kFirstWithEmergencyClose;
    for (const CallbackKind& kind : kCallbackKinds) {
      if (is_short && &kind == &kCallbackKinds.back()) continue;
      const std::optional<std::uint64_t> function = image.pointer_at(entry + kind.slot);
      if (function != std::uint64_t{0}) driver.callbacks.push_back({&kind, function});
    }
    if (!driver.callbacks.empty()) drivers.push_back(std::move(driver));
  }
  return drivers;
}

std::vector<Callback> callbacks_of(std::span<const Driver> drivers) {
  std::vector<Callback> all;
  for (const Driver& driver : drivers) {
    for (const Driver::Slot& slot : driver.callbacks) {
      Callback fresh{slot.kind, slot.function.value_or(0), {&driver}};
      if (!slot.function) fresh.flaw = "it is a function of another file";
      bool is_known = false;
      for (Callback& other : all) {
        if (other.function != slot.function) continue;
        if (other.kind == slot.kind) {
          other.drivers.push_back(&driver);
          is_known = true;
        } else {
          other.flaw = fresh.flaw =
              fmt::format("one function is both {} and {}, and their calls cannot be told apart",
                          other.kind->name, slot.kind->name);
        }
      }
      if (!is_known) all.push_back(std::move(fresh));
    }
  }
  return all;
}

std::set<std::uint64_t> functions_of(std::span<const Callback> callbacks) {
  std::set<std::uint64_t> functions;
  for (const Callback& each : callbacks) functions.insert(each.function);
  return functions;
}

}  // namespace proctap::beam
