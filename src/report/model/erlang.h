// What an Erlang VM's ports and processes did, from erlang:* markers and beam:callback spans.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "report/model/processes.h"

namespace proctap::report {

// What a driver was asked to do. Connections has the bytes that really moved.
struct DriverLoad {
  std::uint64_t calls = 0;          // of any of its callbacks
  std::uint64_t output_bytes = 0;   // the payload: handed to output and outputv
  std::uint64_t control_bytes = 0;  // the arguments of control and call

  // What rows are ranked by.
  [[nodiscard]] auto weight() const { return std::tuple(output_bytes, calls, control_bytes); }
};

using DriverName = std::optional<std::string>;  // none if the recording does not tell

struct Port : DriverLoad {
  std::int32_t pid = 0;
  std::string name;
  DriverName driver;
};

struct PortOpener {
  std::int32_t pid = 0;
  // Up to three events tell of one opening, so each kind is counted on its own.
  std::array<std::uint64_t, 3> counts{};
  std::set<std::string> drivers;  // the first few

  [[nodiscard]] std::uint64_t ports() const { return std::ranges::max(counts); }
};

struct SlowCallback {
  const ProcessRecord* vm = nullptr;
  Moment start = 0;
  std::optional<std::string> callback, driver, process, port, port_name;
};

struct Crashes {
  std::uint64_t count = 0;
  // Of the first.
  const ProcessRecord* vm = nullptr;
  std::optional<std::string> process;
};

// The row of Erlang::crashes that a hit counts in; none if it is no crash.
std::optional<std::string> crash_reason(const event::Marker& marker);

class Erlang final : public Sink {
 public:
  // Past this many rows, the half of a table with less in it is dropped. A driver's totals still
  // include its dropped ports.
  static constexpr std::size_t kMaxRows = 20'000;
  static constexpr std::string_view kCallback = "beam:callback";

  // `runs` and `processes` must be given each event first.
  Erlang(const Runs& runs, const Processes& processes, std::size_t slowest_kept)
      : runs_(runs), processes_(processes), slowest_kept_(slowest_kept) {}

  bool write(const Event& event) override;

  using Id = std::pair<std::size_t, std::string>;  // a VM, and a port or a process in it

  std::map<DriverName, DriverLoad> drivers;
  std::map<Id, Port> ports;
  std::map<Id, PortOpener> openers;
  std::multimap<std::uint64_t, SlowCallback, std::greater<>> slowest_callbacks;  // finished ones
  std::map<std::string, Crashes> crashes;  // by reason, with "_" for each id in it
  std::uint64_t rows_dropped = 0;

 private:
  enum class Opening : std::uint8_t { driver_start, port_open, callback };

  void add_driver_call(const event::Marker& marker);
  void add_callback(const event::Span& span);
  void add_opening(const event::Marker& marker, Opening source, const DriverName& driver);
  void add_exit(const event::Marker& marker);
  void set_driver(Port& port, const DriverName& driver);

  const Runs& runs_;
  const Processes& processes_;
  std::size_t slowest_kept_;
};

}  // namespace proctap::report
