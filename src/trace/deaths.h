// Signals and faults. It keeps what is known of each signal that can still kill a target, and at
// the target's exit gives the cause that goes with the signal in its status.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "emit/emitter.h"
#include "stacks/stacks.h"
#include "stacks/unwinder.h"
#include "trace/fault_files.h"

namespace proctap::trace {

// Such as "SEGV_MAPERR"; the number if it has no name.
std::string fault_code_name(int signal, int code);

// Call forget() when a process that it has heard of is a target no more.
class Deaths {
 public:
  Deaths(stacks::Stacks& stacks, const Clock& clock, emit::Emitter& emitter)
      : stacks_(stacks), emitter_(emitter), files_(clock) {}

  void on_signal(std::string_view record);
  // `known` is what the tracer has open of the process's code, or null.
  void on_fault(const process::Target& process, const wire_fault& fault, const Enclosures& sent,
                const stacks::CodeMap* known);
  // Adds the cause to `event`, and writes that.
  void write_exit(const wire_exit& exit, event::Exit event);

  void forget(target::Pid pid) { by_pid_.erase(pid); }
  FaultFiles& files() { return files_; }

 private:
  struct Origin {
    bool is_kernel = false;
    std::optional<Sender> sender{};  // without its texts, which are these
    std::string comm{}, exe{};
    std::optional<std::string> oom_cgroup{};
  };
  struct FaultState {
    std::int32_t tid = 0, code = 0;
    std::uint64_t address = 0;
    stacks::Capture capture;
  };
  // Both by signal.
  struct Causes {
    std::map<int, Origin> origins;
    std::map<int, FaultState> faults;
  };

  stacks::Stacks& stacks_;
  emit::Emitter& emitter_;
  FaultFiles files_;
  std::unordered_map<target::Pid, Causes> by_pid_;
};

}  // namespace proctap::trace
