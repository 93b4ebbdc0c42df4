// Calls and bytes by Erlang driver and port, from the erlang:driver__* markers.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "report/model/processes.h"

namespace proctap::report {

struct Traffic {
  std::uint64_t calls = 0;  // of any of the driver's callbacks
  std::uint64_t bytes = 0;  // handed to output, outputv, control and call

  // What rows are ranked by.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> weight() const { return {bytes, calls}; }
};

struct Port : Traffic {
  std::int32_t pid = 0;
  std::string name;
  std::string driver;  // the port's name, if its start was not seen
};

class Erlang final : public Sink {
 public:
  // Past this many rows, the half with less traffic is dropped. A driver's totals still include
  // its dropped ports.
  static constexpr std::size_t kMaxRows = 20'000;

  // `processes` must be given each event first.
  explicit Erlang(const Processes& processes) : processes_(processes) {}

  bool write(const Event& event) override;

  std::map<std::string, Traffic, std::less<>> drivers;
  std::map<std::pair<std::size_t, std::string>, Port> ports;  // by VM, then "#Port<0.5>"
  std::uint64_t rows_dropped = 0;

 private:
  const Processes& processes_;
};

}  // namespace proctap::report
