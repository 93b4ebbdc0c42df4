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
    const std::optional<std::string>& exe = process.image->exe;
    Program& program = programs[exe ? exe->substr(exe->rfind('/') + 1) : process.comm];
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

bool Findings::write(const Event& event) {
  return runs.write(event) && gaps.write(event) && warnings.write(event) &&
         processes.write(event) && markers.write(event) && erlang.write(event) &&
         connections.write(event);
}

}  // namespace proctap::report
