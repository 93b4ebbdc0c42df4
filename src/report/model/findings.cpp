#include "report/model/findings.h"

#include <tuple>

#include "report/model/ranking.h"

namespace proctap::report {

std::vector<const ProcessRecord*> Findings::slowest_processes() const {
  auto slowest = highest(processes.all(), top, [&](const ProcessRecord& process) {
    return std::tuple(process.ending.has_value(), process.duration(runs.end()), -process.start);
  });
  std::erase_if(slowest, [](const ProcessRecord* process) { return !process->ending; });
  return slowest;
}

std::map<std::string, Program> Findings::programs() const {
  std::map<std::string, Program> programs;
  for (const ProcessRecord& process : processes.all()) {
    if (!process.ending) continue;
    Program& program = programs[process.program()];
    ++program.count;
    program.cpu_ns += process.cpu_ns().value_or(0);
  }
  return programs;
}

std::uint64_t Findings::cpu_ns() const {
  std::uint64_t total = 0;
  for (const ProcessRecord& process : processes.all()) total += process.cpu_ns().value_or(0);
  return total;
}

bool JobFindings::write(const Event& event) {
  return markers.write(event) && erlang.write(event) && connections.write(event) &&
         postgresql.write(event);
}

bool Findings::write(const Event& event) {
  runs.write(event);
  while (jobs.size() < runs.jobs().size()) {
    jobs.emplace_back(runs.jobs()[jobs.size()], runs, processes, top);
  }
  return gaps.write(event) && warnings.write(event) && processes.write(event) &&
         deaths.write(event) && incidents.write(event) && jobs[runs.job()].write(event);
}

}  // namespace proctap::report
