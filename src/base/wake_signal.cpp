#include "base/wake_signal.h"

#include <atomic>
#include <utility>

namespace proctap {
namespace {

std::atomic<unsigned> wake_signals;

}  // namespace

void accept_wake_signal() {
  struct sigaction action {};
  action.sa_handler = [](int) { ++wake_signals; };
  ::sigaction(kWakeSignal, &action, nullptr);
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, kWakeSignal);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
}

bool take_wake_signal() {
  thread_local unsigned taken = 0;
  const unsigned all = wake_signals;
  return std::exchange(taken, all) != all;
}

}  // namespace proctap
