// One file's state in one scope: for the whole file, or for one process.
//
//             +--> awaiting_relocation --+
//             |                          |
//   wanted ---+--> awaiting_writer ------+--> linked --> unlinked
//             |                          |
//             +--> refused --------------+
//
// Each of the three in the middle is tried again, and is an open gap while a process has the file
// mapped. An attachment can be dropped in any state.
#pragma once

#include <cstdint>
#include <optional>

#include "emit/gaps.h"
#include "kernel/links.h"
#include "process/process_table.h"

namespace proctap::attach {

// The moment from which a process could hit a site; none if it has been held since.
using Since = std::optional<std::uint64_t>;

struct Attachment {
  enum class State : std::uint8_t {
    wanted,
    awaiting_relocation,  // see semaphores.h
    awaiting_writer,
    refused,
    linked,
    unlinked,  // the run is over, and `detach` has yet to be written
  };

  State state = State::wanted;
  std::optional<process::Identity> process{};  // none for the whole file
  bool in_use = false;                         // and not only armed ahead
  Since since{};                               // of its first use
  std::uint64_t wanted_ns = 0, used_ns = 0, retry_ns = UINT64_MAX;
  // Every hit from this time on has been seen, or is within a gap.
  std::uint64_t covered_ns = UINT64_MAX;
  kernel::Link link{};
  emit::OpenGap gap{};
  GapReason reason = GapReason::late;  // of `gap`

  [[nodiscard]] target::Pid pid() const { return process ? process->pid : 0; }
  [[nodiscard]] bool was_linked() const { return state >= State::linked; }
};

}  // namespace proctap::attach
