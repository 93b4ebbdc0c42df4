// The targets, as far as the ring has been read. The kernel's own table is ahead of this one.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "proctap/event.h"
#include "target/procfs.h"

namespace proctap::process {

using target::Pid;

struct Identity {
  Pid pid = 0, ns_pid = 0;
  std::uint64_t start_ns = 0;
  std::string comm{};
  bool leaderless = false;  // the leader thread has ended

  [[nodiscard]] Process view() const { return {pid, ns_pid, start_ns, comm}; }
};

struct OwnedText {
  std::string text;
  ValueState state = ValueState::whole;

  [[nodiscard]] Text view() const { return {text, state}; }
};

struct Target {
  Identity identity;
  std::uint32_t tgid = 0;     // in the initial namespace
  bool launched = false;      // it is the command, or a descendant that is followed
  bool runs_by_name = false;  // its executable matches --exe
  std::uint64_t announced_ns = 0;
  std::uint64_t released_ns = 0;           // if it is the command: when it was let run
  std::shared_ptr<const OwnedText> exe{};  // a child shares its parent's; null if unknown
  std::map<Pid, std::string> threads{};    // with --threads: the names of all but the leader
  std::size_t first_word_digest = 0;       // of its command line, which a title changes
  std::optional<Pid> forked_by{};          // until it makes an exec or has a title
  std::shared_ptr<const Fd> root{};        // of a process in a container, for the files of a fault
};

// A Target keeps its address until it is erased.
class ProcessTable {
 public:
  // Whichever target has that pid now; null if none does.
  [[nodiscard]] const Target* find(Pid pid) const {
    const auto found = targets_.find(pid);
    return found != targets_.end() ? &found->second : nullptr;
  }

  // The start time tells a process from an earlier or later one with its pid.
  Target* find(Pid pid, std::uint64_t start_ns) {
    const auto found = targets_.find(pid);
    const bool is_it = found != targets_.end() && found->second.identity.start_ns == start_ns;
    return is_it ? &found->second : nullptr;
  }

  // Adds the process, or renews its identity. Erase an earlier one with its pid first.
  Target& enter(Identity identity) {
    Target& entry = targets_[identity.pid];
    entry.identity = std::move(identity);
    return entry;
  }

  void erase(Pid pid) { targets_.erase(pid); }

  [[nodiscard]] std::size_t size() const { return targets_.size(); }
  [[nodiscard]] auto begin() const { return targets_.begin(); }
  [[nodiscard]] auto end() const { return targets_.end(); }

 private:
  std::unordered_map<Pid, Target> targets_;
};

}  // namespace proctap::process
