// `proctap reload`: has a collector reload, and learns whether it did.
//
// The request is a SIGHUP, so only those who could send that can ask, and the collector listens on
// nothing. The signal's value names a datagram socket of the asker, to which the verdict is sent.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <span>

#include "proctap/error.h"

namespace proctap::cli {

// Returns the collector's error if it refuses.
Result<> run_reload(std::span<const std::int32_t> pids);

// The socket that waits for the verdict on this SIGHUP, if any does.
std::optional<int> asker_of(const siginfo_t& hangup);

// Never waits. An asker that has gone is no error.
void answer_reload(int asker, const Result<>& verdict);

}  // namespace proctap::cli
