// Everything that a report says, gathered in one pass. It is a sink, so the events may come from
// read_recording() or straight from a tracer, and it can be rendered between any two of them.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "report/model/connections.h"
#include "report/model/deaths.h"
#include "report/model/erlang.h"
#include "report/model/gaps.h"
#include "report/model/incidents.h"
#include "report/model/markers.h"
#include "report/model/postgresql.h"
#include "report/model/processes.h"
#include "report/model/runs.h"

namespace proctap::report {

inline constexpr std::size_t kDefaultTop = 10;

// The processes that ended while running executables of one name.
struct Program {
  std::uint64_t count = 0;
  std::uint64_t cpu_ns = 0;
};

// What the hits and the statistics of one job say. Jobs may share a hit, so theirs are not added
// up.
struct JobFindings final : Sink {
  // `runs` and `processes` must be given each event first.
  JobFindings(std::string_view job, const Runs& runs, const Processes& processes, std::size_t top)
      : name(job),
        markers(runs, processes, top),
        erlang(runs, processes, top),
        connections(processes),
        postgresql(runs, processes, top) {}

  bool write(const Event& event) override;

  std::string name;  // empty for the lines without a job, which any `summary` is among
  Markers markers;
  Erlang erlang;
  Connections connections;
  Postgresql postgresql;
};

struct Findings final : Sink {
  explicit Findings(std::size_t rows = kDefaultTop) : top(rows) {}

  bool write(const Event& event) override;

  std::size_t top;  // rows in a ranking
  Runs runs;
  Gaps gaps{runs};
  Warnings warnings;
  Processes processes{runs};
  Deaths deaths{runs, processes, top};
  Incidents incidents{runs, processes};
  std::deque<JobFindings> jobs;  // as Runs::jobs()

  // The `top` longest-lived of those that ended.
  [[nodiscard]] std::vector<const ProcessRecord*> slowest_processes() const;
  // By ProcessRecord::program().
  [[nodiscard]] std::map<std::string, Program> programs() const;
  [[nodiscard]] std::uint64_t cpu_ns() const;
};

}  // namespace proctap::report
