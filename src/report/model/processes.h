// The processes of a recording: one record each, however many events it has.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/model/cause.h"
#include "report/model/event_values.h"
#include "report/model/repeats.h"
#include "report/model/runs.h"

namespace proctap::report {

struct Variable {
  std::string name;
  std::optional<std::string> value;
  bool is_exact = true;  // neither cut nor redacted
};

// What a process runs, in the target's own bytes. A child shares its parent's until it execs.
struct Image {
  std::optional<std::vector<std::string>> argv;
  std::optional<std::string> exe, filename, cwd, container_id;
  std::optional<std::string> container_name, pod, pod_namespace;
  std::optional<std::vector<Variable>> env;
  std::optional<std::uint64_t> uid;
  std::optional<std::string> argv_partial;  // why `argv` is not as the process had it
  bool argv_is_title = false;
  bool paths_cut = false;  // `exe`, `filename` or `cwd` is only the start of the path
  bool env_cut = false;
};

struct Ending {
  std::optional<std::uint64_t> exit_code;
  std::optional<std::string> signal;
  bool core_dumped = false;
  std::optional<std::uint64_t> user_ns, system_ns, max_rss_kb;
  std::shared_ptr<Cause> cause{};  // null unless a signal ended it
};

// Tells a process from all others in a recording.
struct ProcessKey {
  std::uint32_t boot = 0;
  std::int32_t pid = 0;
  std::uint64_t start_ns = 0;

  bool operator==(const ProcessKey&) const = default;
  [[nodiscard]] std::string proc_id() const;

  struct Hash {
    std::size_t operator()(const ProcessKey& key) const {
      return key.start_ns * 31 + static_cast<std::size_t>(key.pid);
    }
  };
};

struct ProcessRecord {
  std::size_t index = 0;  // in order of first sight
  std::int32_t pid = 0;
  std::int32_t ppid = 0;
  std::int32_t ptid = 0;  // the thread that forked it; 0 if that was not seen
  ProcessKey key;
  std::optional<ProcessKey> parent;
  std::string comm;
  std::shared_ptr<const Image> image;  // the latest; never null
  Moment image_time = -kMaxNanoseconds;
  std::string title;  // empty unless it has set one since its last exec
  Moment title_time = -kMaxNanoseconds;
  std::string failed_exec;  // "FILE: ERROR" of its last exec, if that failed
  JobSet jobs;              // those whose target it is
  bool inherited = false;   // it forked, and has not been seen to exec
  bool untracked = false;
  Moment start = 0;  // may lie before the recording
  Moment last_seen = 0;
  std::optional<Ending> ending;
  std::uint64_t hits = 0;  // marker and span lines

  // A signal ended it that is a usual way to end: SIGPIPE, a parent's request to stop, or the
  // SIGUSR1 with which Erlang's inet_gethost ends its own processes.
  [[nodiscard]] bool ended_routinely() const;
  [[nodiscard]] bool died() const { return ending && ending->signal && !ended_routinely(); }
  [[nodiscard]] bool failed() const {
    return died() || (ending && ending->exit_code.value_or(0) != 0);
  }

  // Empty unless a signal ended it.
  [[nodiscard]] const Cause& cause() const;
  [[nodiscard]] std::string cause_text() const;
  [[nodiscard]] bool killed_by_parent() const;

  // Its exit, or the last moment at which it is known to have run.
  [[nodiscard]] Moment end(Moment recording_end) const {
    return ending || untracked ? last_seen : recording_end;
  }
  [[nodiscard]] std::uint64_t duration(Moment recording_end) const {
    return static_cast<std::uint64_t>(end(recording_end) - start);
  }

  // Its own threads', without its children's. Known once it has ended.
  [[nodiscard]] std::optional<std::uint64_t> cpu_ns() const {
    if (!ending || !ending->user_ns) return std::nullopt;
    return *ending->user_ns + ending->system_ns.value_or(0);
  }

  // "exit 2", "SIGKILL", "running" and so on.
  [[nodiscard]] std::string status() const;
  // The base name of its executable, or its own name where that is unknown.
  [[nodiscard]] std::string program() const;
  // Its title or its command line, in one line that may hold the target's own bytes.
  [[nodiscard]] std::string command() const;
};

struct TreeNode {
  const ProcessRecord* process;
  const ProcessRecord* parent;  // null for a root
  std::size_t depth;
};

class Processes final : public Sink {
 public:
  // `runs` must be given each event first.
  explicit Processes(const Runs& runs) : runs_(runs) {}

  bool write(const Event& event) override;

  // The process that the last event given to write() was about; null if there is none.
  [[nodiscard]] const ProcessRecord* current() const { return current_; }

  // Whether that event was a process event that another job had told of already.
  [[nodiscard]] bool repeated() const { return repeated_; }

  [[nodiscard]] const std::deque<ProcessRecord>& all() const { return all_; }

  // Each process once, after its parent, with siblings by start.
  [[nodiscard]] std::vector<TreeNode> tree() const;

 private:
  ProcessRecord& find_or_add(const Process& process);
  [[nodiscard]] const ProcessRecord* parent_of(const ProcessRecord& process) const;
  void set_parent(ProcessRecord& process, const EventBody& body) const;
  void add_fork(ProcessRecord& process, const event::Fork& fork) const;

  const Runs& runs_;
  std::deque<ProcessRecord> all_;
  std::unordered_map<ProcessKey, std::size_t, ProcessKey::Hash> by_key_;
  const ProcessRecord* current_ = nullptr;
  ProcessRecord* last_ = nullptr;  // the one that find_or_add() gave last
  Repeats repeats_;
  bool repeated_ = false;
};

}  // namespace proctap::report
