#include "report/model/erlang.h"

#include "base/short_text.h"
#include "report/model/event_values.h"
#include "report/model/ranking.h"

namespace proctap::report {
namespace {

constexpr std::size_t kMostDriversOfOpener = 4;
constexpr std::size_t kLongestExitReason = 1024;

void add_load(DriverLoad& sum, const DriverLoad& more) {
  sum.calls += more.calls;
  sum.output_bytes += more.output_bytes;
  sum.control_bytes += more.control_bytes;
}

// A socket is always opened with the bare name of its driver. Other ports are named by a command, a
// path or a pair of descriptors.
bool names_a_socket_driver(std::string_view port_name) {
  return port_name == "tcp_inet" || port_name == "udp_inet" || port_name == "sctp_inet";
}

// As OTP's supervisors and its logger see it.
bool is_crash(std::string_view reason) {
  return reason != "normal" && reason != "shutdown" && !reason.starts_with("{shutdown,");
}

// "{timeout,<0.83.0>,#Ref<0.1.2.3>}" becomes "{timeout,<_>,#Ref<_>}". The VM may have cut the last.
std::string without_ids(std::string reason) {
  for (std::size_t at = 0; (at = reason.find('<', at)) != std::string::npos;) {
    const std::size_t end = std::min(reason.find_first_not_of("0123456789.", ++at), reason.size());
    const bool has_dot = std::string_view(reason).substr(at, end - at).find('.') != reason.npos;
    if (has_dot && (end == reason.size() || reason[end] == '>'))
      reason.replace(at, end - at, 1, '_');
  }
  return reason;
}

}  // namespace

std::optional<std::string> crash_reason(const event::Marker& marker) {
  if (marker.info->provider != "erlang" || marker.info->name != "process__exit") return {};
  const auto reason = text_argument(marker, "reason");
  if (!reason || !is_crash(*reason)) return {};
  return without_ids(clipped(*reason, kLongestExitReason));
}

bool Erlang::write(const Event& event) {
  if (const auto* const span = std::get_if<event::Span>(&event.body)) {
    const MarkerInfo& info = *span->marker.info;
    if (info.provider == "beam" && info.name == "callback") add_callback(*span);
  }
  const auto* const marker = std::get_if<event::Marker>(&event.body);
  if (marker == nullptr || !same_text(marker->info->provider, "erlang")) return true;
  const std::string_view name = marker->info->name;
  if (name.starts_with("driver__")) add_driver_call(*marker);
  if (name == "driver__start") {
    add_opening(*marker, Opening::driver_start, text_argument(*marker, "name"));
  }
  if (name == "port__open") add_opening(*marker, Opening::port_open, {});
  if (name == "process__exit") add_exit(*marker);
  return true;
}

void Erlang::add_driver_call(const event::Marker& marker) {
  const ProcessRecord& process = *processes_.current();
  const auto weight = [](const auto& row) { return row.second.weight(); };
  rows_dropped += make_room(ports, kMaxRows, weight) + make_room(drivers, kMaxRows, weight);

  DriverLoad load{.calls = 1};
  (marker.info->name.starts_with("driver__output") ? load.output_bytes : load.control_bytes) =
      size_argument(marker, "bytes");
  DriverName driver = text_argument(marker, "name");
  // The VM cuts this marker's name to the size of a pointer, less one: "tcp_ine".
  if (driver && driver->size() == 7 && marker.info->name == "driver__stop_select") {
    const auto whole = drivers.lower_bound(driver);
    if (whole != drivers.end() && whole->first.value_or("").starts_with(*driver)) {
      driver = whole->first;
    }
  }
  if (auto id = text_argument(marker, "port")) {
    Port& port = ports[{process.index, std::move(*id)}];
    port.pid = process.pid;
    if (auto name = text_argument(marker, "port_name")) port.name = std::move(*name);
    if (!port.driver) {
      set_driver(port, !driver && names_a_socket_driver(port.name) ? port.name : driver);
    }
    add_load(port, load);
    add_load(drivers[port.driver], load);
  } else {
    add_load(drivers[driver], load);
  }
}

// What the port has done so far moves from the row of unknown drivers to its own.
void Erlang::set_driver(Port& port, const DriverName& driver) {
  if (port.driver || !driver) return;
  port.driver = driver;
  const auto unknown = drivers.find({});
  if (port.calls == 0 || unknown == drivers.end()) return;
  DriverLoad& rest = unknown->second;
  rest.calls -= std::min(rest.calls, port.calls);
  rest.output_bytes -= std::min(rest.output_bytes, port.output_bytes);
  rest.control_bytes -= std::min(rest.control_bytes, port.control_bytes);
  if (rest.calls == 0) drivers.erase(unknown);
  add_load(drivers[driver], port);
}

void Erlang::add_callback(const event::Span& span) {
  const event::Marker& marker = span.marker;
  SlowCallback call{processes_.current(),
                    runs_.now() - static_cast<std::int64_t>(span.duration_ns),
                    text_argument(marker, "callback"),
                    text_argument(marker, "driver"),
                    text_argument(marker, "process"),
                    text_argument(marker, "port"),
                    text_argument(marker, "port_name")};
  if (call.callback == "start") add_opening(marker, Opening::callback, call.driver);
  if (const auto port = ports.find({processes_.current()->index, call.port.value_or("")});
      port != ports.end()) {
    set_driver(port->second, call.driver);
  }
  if (span.unfinished) return;
  slowest_callbacks.emplace(span.duration_ns, std::move(call));
  if (slowest_callbacks.size() > slowest_kept_) {
    slowest_callbacks.erase(std::prev(slowest_callbacks.end()));
  }
}

void Erlang::add_opening(const event::Marker& marker, Opening source, const DriverName& driver) {
  const auto id = text_argument(marker, "process");
  if (!id) return;
  rows_dropped += make_room(openers, kMaxRows, [](const auto& row) { return row.second.ports(); });
  PortOpener& opener = openers[{processes_.current()->index, *id}];
  opener.pid = marker.process.pid;
  ++opener.counts.at(static_cast<std::size_t>(source));
  if (driver && opener.drivers.size() < kMostDriversOfOpener) opener.drivers.insert(*driver);
}

void Erlang::add_exit(const event::Marker& marker) {
  const auto reason = crash_reason(marker);
  if (!reason) return;
  rows_dropped += make_room(crashes, kMaxRows, [](const auto& row) { return row.second.count; });
  Crashes& row = crashes[*reason];
  if (row.count++ > 0) return;
  row.vm = processes_.current();
  row.process = text_argument(marker, "process");
}

}  // namespace proctap::report
