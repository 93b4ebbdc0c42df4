// What a later file of a run must repeat so that it can be read alone.
//
// The table is built from the events alone: `present`, `fork` and `exec` add a process, and `exit`
// and `untracked` remove it. An `exit` can be filtered out or lost, so the table also asks the
// kernel whether its pids still exist. A process that is found gone stays until the events have
// caught up with that moment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/owned_container.h"
#include "proctap/event.h"

namespace proctap::output {

// The live targets, as far as the events tell them.
class LiveProcesses {
 public:
  // Updates the table for an event, whether or not it was written.
  void observe(const Event& event);

  // Asks whether the next `most` processes still exist: their `exit` may be hidden or lost.
  void check_existence(std::size_t most);

  // Leaves `argv` out for the programs that run now.
  void forget_command_lines();

  // Visits a `present` for each process, as of the event that happened at `boot_ns`.
  void replay(std::uint64_t boot_ns, const std::function<void(const EventBody&)>& visit);

  [[nodiscard]] std::size_t size() const { return members_.size(); }

 private:
  struct Program;

  struct Member {
    std::uint64_t start_ns = 0;
    std::int64_t started_unix_ns = 0;
    // When it was found to be gone. Events from before then may still be on their way.
    std::optional<std::uint64_t> gone_ns;
    Parent parent;
    std::int32_t ns_pid = 0;
    std::string comm;
    SharedContainer container{};
    std::shared_ptr<Program> program;  // shared with the parent until an exec; may be null
  };

  Member& enter(const Event& event, const Process& process, const Parent& parent);
  template <typename Body>
  Member& enter_program(const Event& event, const Body& body);
  Member* find(std::int32_t pid, std::uint64_t start_ns);
  void remove(const Process& process);
  void remove_gone(std::uint64_t boot_ns);

  std::size_t argv_bytes_ = 0;  // held by all programs, which must not outlive it
  std::map<std::int32_t, Member> members_;
  std::size_t remove_at_size_ = 0;
  std::int32_t last_checked_ = 0;
};

}  // namespace proctap::output
