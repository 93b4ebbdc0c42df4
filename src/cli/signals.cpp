#include "cli/signals.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "cli/status.h"

namespace proctap::cli {
namespace {

// Sent by the destructor to the thread alone, so it hides no signal that is sent to the process.
constexpr int kWakeSignal = SIGINT;

std::optional<siginfo_t> wait_for(const sigset_t& signals, SignalThread::Timeout timeout) {
  const auto milliseconds = timeout.value_or(std::chrono::milliseconds{0}).count();
  const timespec limit{milliseconds / 1000, milliseconds % 1000 * 1'000'000};
  siginfo_t info{};
  if (::sigtimedwait(&signals, &info, timeout ? &limit : nullptr) < 0) return std::nullopt;
  return info;
}

}  // namespace

SignalThread::SignalThread(Handler handler, bool take_hangup) : handler_(std::move(handler)) {
  ::sigemptyset(&taken_);
  ::sigaddset(&taken_, SIGINT);
  ::sigaddset(&taken_, SIGTERM);
  ::sigaddset(&taken_, SIGUSR1);
  if (take_hangup) ::sigaddset(&taken_, SIGHUP);
  sigset_t blocked = taken_;
  ::sigaddset(&blocked, SIGPIPE);
  ::sigaddset(&blocked, SIGXFSZ);
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  thread_ = std::thread([this] { serve(); });
}

SignalThread::~SignalThread() {
  done_ = true;
  ::pthread_kill(thread_.native_handle(), kWakeSignal);
  thread_.join();
}

void SignalThread::serve() {
  for (Timeout timeout;;) {
    const std::optional<siginfo_t> info = wait_for(taken_, timeout);
    if (done_) return;
    timeout = handler_(info);
  }
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool has_reached_child(const siginfo_t& info) {
  // This reaps nothing. It fails with ECHILD if no child is in the group, as after setsid(2).
  siginfo_t child{};
  return info.si_code == SI_KERNEL && ::waitid(P_PGID, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void die_of(int signal) {
  sigset_t only{};
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  static_cast<void>(::raise(signal));
  ::_exit(signal_status(signal));  // it was ignored, or this is the init of a pid namespace
}

}  // namespace proctap::cli
