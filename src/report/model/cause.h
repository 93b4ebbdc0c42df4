// Why a signal ended a process, as its `exit` tells it.
#pragma once

#include <cstdint>
#include <forward_list>
#include <optional>
#include <string>
#include <vector>

#include "proctap/event.h"

namespace proctap::report {

struct SenderRecord {
  explicit SenderRecord(const Sender& sender);

  // "bash (pid 12, uid 0)"
  [[nodiscard]] std::string text() const;

  std::int32_t pid;  // 0: outside the tracer's pid namespace
  std::uint64_t start_ns;
  std::string comm;
  std::optional<std::string> exe;
  std::optional<std::uint32_t> uid;
};

class Cause {
 public:
  Cause() = default;
  Cause(const Cause&) = delete;
  Cause& operator=(const Cause&) = delete;
  ~Cause() = default;

  // Keeps what it knows already: each of several jobs may write the `exit`.
  void learn_from(const event::Exit& exit);

  // The frame to blame: the innermost that is not part of how a signal is raised. Null if none.
  [[nodiscard]] const Frame* place() const;

  std::optional<SenderRecord> killed_by;
  bool oom_killed = false;
  std::string oom_cgroup;
  std::optional<Fault> fault;  // its views are of this object

 private:
  std::vector<Frame> frames_;
  std::forward_list<std::string> texts_;
};

// "pay+0x1c (libshop.so) at /src/pay.c:12"
std::string frame_text(const Frame& frame);

// A sentence without its subject and its full stop, about the process `pid`.
std::string describe(const Cause& cause, std::string_view signal, std::int32_t pid);

}  // namespace proctap::report
