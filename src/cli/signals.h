// Taking signals in a thread of their own, so that no handler ever runs.
#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <thread>

namespace proctap::cli {

class SignalThread {
 public:
  // How long to wait for a signal before calling the handler without one; none: for ever.
  using Timeout = std::optional<std::chrono::milliseconds>;
  using Handler = std::function<Timeout(const std::optional<siginfo_t>&)>;

  // Takes SIGINT, SIGTERM, SIGUSR1 and perhaps SIGHUP. They stay blocked for good, as do SIGPIPE
  // and SIGXFSZ; ignoring those would pass on to a launched command. Must be the first thread
  // started.
  SignalThread(Handler handler, bool take_hangup);
  SignalThread(const SignalThread&) = delete;
  SignalThread& operator=(const SignalThread&) = delete;
  ~SignalThread();

 private:
  void serve();

  Handler handler_;
  sigset_t taken_{};
  std::atomic<bool> done_ = false;
  std::thread thread_;
};

// As nohup(1) leaves SIGHUP.
bool is_ignored(int signal);

// Whether the terminal sent this signal to a process group that holds a child of ours.
bool has_reached_child(const siginfo_t& info);

// Ends the process as the signal would have if it had not been blocked.
[[noreturn]] void die_of(int signal);

}  // namespace proctap::cli
