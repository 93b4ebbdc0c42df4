// A setuid program gets no privilege while its ptrace tracer lacks CAP_SYS_PTRACE. That shows only
// after the exec, so the hold has the process make the same exec again, and lets go of it first.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "target/procfs.h"

namespace proctap::target {

struct RealIds {
  uid_t user = 0;
  gid_t group = 0;
};

// Those that a command will have; `user` is empty if it keeps proctap's.
RealIds real_ids_for(const std::string& user);

// Whether the file gives a privilege that a process with these ids would not get while it is held.
bool loses_privilege_if_held(const std::string& path, RealIds ids);
// The same for the program that a thread has just executed.
bool loses_privilege_if_held(Pid tid);

using ExecArguments = std::array<std::uint64_t, 3>;

// For a thread at the stop after an exec: the addresses of its path, arguments and environment.
// None if they cannot be read, or the path no longer leads to its program.
std::optional<ExecArguments> arguments_of_exec(Pid tid);

}  // namespace proctap::target
