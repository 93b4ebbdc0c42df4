// Exit statuses, and the error messages that go with them.
#pragma once

#include <string_view>

#include "proctap/error.h"

namespace proctap::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// What a shell reports for a process that a signal killed.
constexpr int signal_status(int signal) { return 128 + signal; }

// What a shell reports for a status from waitpid(2).
int shell_status(int wait_status);

// Prints the error and returns its exit status. With a command to launch, 1 is left to that
// command, and proctap's own failure is 125.
int fail(const Error& error, bool with_command = false);

// 0, or as fail().
int conclude(const Result<>& result);

// Writes to standard output, and says so if that did not work.
Result<> print(std::string_view text);

}  // namespace proctap::cli
