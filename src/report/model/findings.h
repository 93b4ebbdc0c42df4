// Everything that a report says, gathered in one pass. It is a sink, so the events may come from
// read_recording() or straight from a tracer, and it can be rendered between any two of them.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "report/model/connections.h"
#include "report/model/erlang.h"
#include "report/model/gaps.h"
#include "report/model/markers.h"
#include "report/model/processes.h"
#include "report/model/runs.h"

namespace proctap::report {

inline constexpr std::size_t kDefaultTop = 10;

// The processes that ended while running executables of one name.
struct Program {
  std::uint64_t count = 0;
  std::uint64_t cpu_ns = 0;
};

struct Findings final : Sink {
  explicit Findings(std::size_t rows = kDefaultTop) : top(rows) {}

  bool write(const Event& event) override;

  std::size_t top;  // rows in a ranking
  Runs runs;
  Gaps gaps{runs};
  Warnings warnings;
  Processes processes{runs};
  Markers markers{runs, top};
  Erlang erlang{runs, processes, top};
  Connections connections{processes};

  // The `top` longest-lived of those that ended.
  [[nodiscard]] std::vector<const ProcessRecord*> slowest_processes() const;
  // By the executable's base name; by the process's name where that is unknown.
  [[nodiscard]] std::map<std::string, Program> programs() const;
  [[nodiscard]] std::uint64_t cpu_ns() const;
};

}  // namespace proctap::report
