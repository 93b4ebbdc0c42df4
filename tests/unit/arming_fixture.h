// The parts that arm files, wired to a fake kernel. The files are real, and their sites made up.
#pragma once

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "attach/address_spaces.h"
#include "event_log.h"
#include "fake_kernel.h"

namespace proctap::test {

// No process has this pid.
inline constexpr target::Pid kEndedPid = 1 << 30;

inline Options by_pid() { return {.selectors = {.pids = {1}}, .markers = {"t:hit"}}; }
inline Options by_name() { return {.selectors = {.exe = {"x"}}, .markers = {"t:hit"}}; }

struct ArmingFixture {
  explicit ArmingFixture(Options wanted) : options(std::move(wanted)) {
    std::string pattern = std::filesystem::temp_directory_path() / "proctap-XXXXXX";
    folder = ::mkdtemp(pattern.data());
    emitter.connect(log);
    spaces.configure();
    emitter.emit_ready();
    log.take();
  }
  ~ArmingFixture() { std::filesystem::remove_all(folder); }
  ArmingFixture(const ArmingFixture&) = delete;
  ArmingFixture& operator=(const ArmingFixture&) = delete;

  attach::Planner planner_for(const Options& wanted) {
    return {*attach::Choice::parse(wanted), links, table, emitter};
  }

  attach::SharedFile file(const std::string& name,
                          std::vector<Site> sites = {{"t", "hit", 0, 16}}) {
    const std::string path = folder / name;
    std::ofstream(path) << "\177ELF";
    sites_by_path[path] = std::move(sites);
    return *files.named(path, false);
  }

  const process::Target& enter(target::Pid pid = ::getpid()) { return processes.enter({pid}); }

  // The side band tells that the process maps the file now.
  void announce_mapping(target::Pid pid, const attach::CodeFile& mapped) {
    next_address += 4096;
    side_band.waiting.push_back({pid,
                                 clock.time,
                                 false,
                                 {next_address, next_address + 4096, 0, mapped.stamp.device,
                                  mapped.stamp.inode, false, true, mapped.origin.path}});
  }

  void pass_time(std::uint64_t milliseconds) { clock.time += milliseconds * kMillisecond; }

  Options options;
  std::filesystem::path folder;
  std::map<std::string, std::vector<Site>> sites_by_path;
  std::uint64_t next_address = 0;

  FakeClock clock;
  FakeMarkerMaps maps;
  FakeLinks links;
  FakeInodes inodes;
  FakeSideBand side_band;
  EventLog log;
  emit::Emitter emitter{clock};
  process::ProcessTable processes;
  hits::MarkerTable table{options, maps};
  attach::CodeFiles files{[this](int, const elf::FileOrigin& origin, const FunctionQuery&) {
                            return Result(FileSites{.sites = sites_by_path[origin.path]});
                          },
                          false, inodes, clock, emitter};
  attach::Attachments attachments{planner_for(options), {links, inodes, table, clock, emitter}};
  attach::AddressSpaces spaces{options, processes, side_band, files, attachments, clock, emitter};
};

// Maps the file into this process as code.
inline MemoryMap map_code(const attach::CodeFile& file) {
  MemoryMap code = map_memory(file.fd.get(), 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE);
  REQUIRE(code);
  return code;
}

}  // namespace proctap::test
