// What a hold asks of the rest of the tracer while a process is stopped, and what it is told.
#pragma once

#include <cstdint>
#include <optional>

#include "target/procfs.h"

namespace proctap::target {

// What is left to hold the command for.
enum class HoldNeed : std::uint8_t {
  nothing,
  plugins,     // every pattern has matched, but one may match again in a library that comes soon
  files,       // a pattern has yet to match
  relocations  // a file can be armed only process by process, once it is relocated
};

// Whatever its kind, all that is mapped by now is armed before the answer comes.
struct HoldQuestion {
  enum class Kind : std::uint8_t {
    routine,
    exec,     // the process has a new program
    mapping,  // it has mapped code from a file, in this range
    change,   // it has changed what is in this range, or how that is protected
    trap,     // it has met a breakpoint at `start` that the kernel does not know
  };

  Kind kind = Kind::routine;
  Pid pid = 0;
  std::uint64_t start = 0, end = 0;
};

struct HoldAnswer {
  HoldNeed need = HoldNeed::nothing;
  bool is_plain = false;         // the new code has been read, and has nothing to arm
  bool has_armed_code = false;   // the process, in any of its files
  bool arms_each_child = false;  // some of that code has a link for each process
  // After a trap at a copied site: where the thread can go on.
  std::optional<std::uint64_t> resume_at{};
  bool keeps_breakpoints = false;  // a copy could not be written, so only the hold keeps it alive
};

}  // namespace proctap::target
