#include "report/model/erlang.h"

#include "report/model/ranking.h"

namespace proctap::report {
namespace {

// The argument with this name, if it is there and has one of these types.
const Value* find_argument(const event::Marker& marker, std::string_view name, auto... types) {
  const Value* value = marker.args.data();
  for (const Parameter& parameter : marker.info->parameters) {
    if (parameter.name == name) return ((parameter.type == types) || ...) ? value : nullptr;
    ++value;
  }
  return nullptr;
}

std::string text_argument(const event::Marker& marker, std::string_view name) {
  const Value* const value = find_argument(marker, name, ArgType::str);
  return value == nullptr ? "" : text_of({value->text, value->state}).value_or("");
}

std::uint64_t bytes_of(const event::Marker& marker) {
  const Value* const value =
      find_argument(marker, "bytes", ArgType::integer, ArgType::unsigned_integer);
  if (value == nullptr || value->state != ValueState::whole) return 0;
  return static_cast<std::int64_t>(value->bits) < 0 ? 0 : value->bits;
}

}  // namespace

bool Erlang::write(const Event& event) {
  const auto* const marker = std::get_if<event::Marker>(&event.body);
  if (marker == nullptr || marker->info->provider != "erlang" ||
      !marker->info->name.starts_with("driver__")) {
    return true;
  }
  const ProcessRecord& process = *processes_.current();
  const auto weight = [](const auto& row) { return row.second.weight(); };
  rows_dropped += make_room(ports, kMaxRows, weight) + make_room(drivers, kMaxRows, weight);

  const auto count = [bytes = bytes_of(*marker)](Traffic& traffic) {
    ++traffic.calls;
    traffic.bytes += bytes;
  };
  std::string driver = text_argument(*marker, "name");
  // The VM cuts this marker's name to the size of a pointer, less one: "tcp_ine".
  if (driver.size() == 7 && marker->info->name == "driver__stop_select") {
    const auto whole = drivers.lower_bound(driver);
    if (whole != drivers.end() && whole->first.starts_with(driver)) driver = whole->first;
  }
  if (const std::string id = text_argument(*marker, "port"); !id.empty()) {
    Port& port = ports[{process.index, id}];
    port.pid = process.pid;
    if (std::string name = text_argument(*marker, "port_name"); !name.empty()) {
      port.name = std::move(name);
    }
    if (port.driver.empty()) port.driver = driver.empty() ? port.name : driver;
    driver = port.driver;
    count(port);
  }
  if (!driver.empty()) count(drivers[driver]);
  return true;
}

}  // namespace proctap::report
