// SIGURG interrupts a thread's wait. It does nothing by default, so a stray one is harmless.
#pragma once

#include <csignal>

namespace proctap {

inline constexpr int kWakeSignal = SIGURG;

// From now on the signal ends this thread's blocking calls with EINTR.
void accept_wake_signal();

// Whether the signal has come, to any thread, since this thread's last call.
bool take_wake_signal();

}  // namespace proctap
