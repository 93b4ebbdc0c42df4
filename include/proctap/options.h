// What to trace. Each member is the command-line option of the same name.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace proctap {

// A process is a target if any selector matches; `uid` and `exclude_exe` then narrow the set.
struct Selectors {
  std::vector<std::int32_t> pids{};
  std::vector<std::string> exe{};
  std::vector<std::string> cgroup{};
  bool all = false;
  bool follow = false;
  std::vector<std::string> uid{};  // user names or numbers
  std::vector<std::string> exclude_exe{};
  std::vector<std::string> container{};

  bool operator==(const Selectors&) const = default;
};

// A command that the tracer starts. It is a target from its first instruction.
struct Command {
  std::vector<std::string> argv{};  // empty: start nothing
  std::string user{};
  bool no_follow = false;
  bool no_hold = false;
  bool stopped = false;
  bool stdout_to_stderr = false;  // set when events go to standard output
};

// The event types that can be turned off.
struct EventFilter {
  bool present = true;
  bool fork = true;
  bool exec = true;
  bool exit = true;
  bool comm = true;
  bool marker = true;
};

enum class LinkType { automatic, multi, perf };

// Whom a link covers. `process` spares the others, but a new process is then armed late.
enum class ScopeChoice { automatic, process, file };

struct Options {
  Selectors selectors{};
  Command command{};

  std::vector<std::string> markers{};
  std::vector<std::string> defs{};
  std::vector<std::string> binaries{};
  bool wait = false;
  bool explain = false;

  EventFilter events{};
  bool threads = false;
  std::vector<std::string> where{};  // all must hold
  bool spans = false;
  std::optional<std::chrono::nanoseconds> slower_than{};
  std::optional<std::chrono::nanoseconds> stats{};
  std::string by{};
  std::uint32_t max_keys = 1024;
  bool stack = false;
  std::uint32_t rate_limit = 0;  // hits a second for each marker; 0: no limit

  std::uint64_t max_string = 1024;
  std::uint64_t max_argv = 32768;
  bool no_argv = false;
  std::vector<std::string> redact_args{};  // besides -setcookie
  bool no_redact = false;                  // do not blank -setcookie

  std::uint64_t ring_size = std::uint64_t{16} << 20U;
  std::uint32_t max_targets = 16384;
  LinkType link_type = LinkType::automatic;

  std::optional<std::chrono::nanoseconds> duration{};
  std::optional<std::uint64_t> count{};
  bool collect = false;  // outlive the targets, and accept having no selector

  ScopeChoice scope = ScopeChoice::automatic;
  std::vector<std::string> functions{};
  std::uint32_t max_functions = 1000;  // that one glob may choose in a file
  bool frame_pointers = false;         // `stack` follows them, which is cheaper than unwinding

  bool signals = false;
  bool failed_execs = false;
  std::vector<std::string> env{};  // globs for the names of variables

  std::optional<std::chrono::nanoseconds> flight{};
  std::uint64_t flight_size = std::uint64_t{64} << 20U;
  std::vector<std::string> dump_on{};  // empty: "crash"

  std::string sum{};
  bool mask_literals = false;

  std::vector<std::string> container_stores{};  // empty: the runtimes' usual folders

  // Whether there is anything to arm.
  [[nodiscard]] bool chooses_sites() const { return !markers.empty() || !functions.empty(); }
};

}  // namespace proctap
