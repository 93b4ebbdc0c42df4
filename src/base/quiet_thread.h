// Threads that do slow writing on behalf of others.
#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace proctap {

// Starts a thread that takes no signal: neither the program's own, nor the SIGPIPE or SIGXFSZ that
// one of its writes raises.
template <typename Work>
std::thread quiet_thread(const char* name, Work work) {
  sigset_t all;
  sigset_t previous;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &previous);
  std::thread thread(std::move(work));
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  ::pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace proctap
