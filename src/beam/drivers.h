// The drivers in a file. Each has an ErlDrvEntry, the table of its callbacks, which erl_driver.h
// fixes for all releases and which a number in it marks. So no symbol is needed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "beam/image.h"

namespace proctap::beam {

// Offsets in an ErlDrvEntry.
enum EntryMember : std::uint8_t {
  kName = 48,
  kMark = 128,
  kMajor = 132,
  kMinor = 136,
  kFlags = 140,
  kSizeOfEntry = 176,
};

struct CallbackKind {
  // Each is named after the arguments of its marker.
  enum class Form : std::uint8_t {
    version,  // of the driver; there is no port
    name,     // of the driver; there is no port
    start,
    stop,
    port,
    buffer,
    vector,
    command,
  };

  std::string_view name;
  std::uint8_t slot;  // its offset in an ErlDrvEntry
  Form form;
  bool has_marker = true;

  [[nodiscard]] bool has_port() const { return form >= Form::start; }
  [[nodiscard]] bool has_caller() const { return form >= Form::buffer; }
};

inline constexpr std::array<CallbackKind, 16> kCallbackKinds{{
    {"init", 0, CallbackKind::Form::version},
    {"start", 8, CallbackKind::Form::start},
    {"stop", 16, CallbackKind::Form::stop},
    {"output", 24, CallbackKind::Form::buffer},
    {"ready_input", 32, CallbackKind::Form::port},
    {"ready_output", 40, CallbackKind::Form::port},
    {"finish", 56, CallbackKind::Form::name},
    {"control", 72, CallbackKind::Form::command},
    {"timeout", 80, CallbackKind::Form::port},
    {"outputv", 88, CallbackKind::Form::vector},
    {"ready_async", 96, CallbackKind::Form::port},
    {"flush", 104, CallbackKind::Form::port},
    {"call", 112, CallbackKind::Form::command},
    {"process_exit", 152, CallbackKind::Form::port},
    {"stop_select", 160, CallbackKind::Form::name},
    {"emergency_close", 168, CallbackKind::Form::port, false},
}};

struct Driver {
  struct Slot {
    const CallbackKind* kind;
    std::optional<std::uint64_t> function;  // none if it is in another file
  };

  std::string name;  // empty if it is set when the driver is loaded
  std::uint64_t entry = 0;
  bool is_built_in = false;
  std::vector<Slot> callbacks{};
};

std::vector<Driver> find_drivers(const Image& image, bool are_built_in);

// One function, as one kind of callback of one or more drivers.
struct Callback {
  const CallbackKind* kind;
  std::uint64_t function = 0;
  std::vector<const Driver*> drivers{};
  std::string flaw{};  // why it cannot be probed
};

// The result points into `drivers`.
std::vector<Callback> callbacks_of(std::span<const Driver> drivers);

std::set<std::uint64_t> functions_of(std::span<const Callback> callbacks);

}  // namespace proctap::beam
