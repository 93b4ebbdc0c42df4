// Lets other threads have work done in the event loop.
#pragma once

#include <sys/eventfd.h>

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <mutex>

#include "base/handle.h"

namespace proctap::trace {

class Mailbox {
 public:
  // Watch it edge-triggered: it is never read.
  [[nodiscard]] int fd() const { return wake_.get(); }

  // Safe in a signal handler.
  void wake() const noexcept { ::eventfd_write(wake_.get(), 1); }

  // Returns once the loop has done the work. False if the loop has ended without.
  bool call(const std::function<void()>& work) {
    std::unique_lock lock(mutex_);
    if (closed_) return false;
    std::future<bool> done = letters_.emplace_back(Letter{&work, {}}).done.get_future();
    lock.unlock();
    wake();
    return done.get();
  }

  // If some work throws, its caller and the later ones go on waiting until close().
  void serve() {
    for (taken_ = take(); !taken_.empty(); taken_.pop_front()) {
      (*taken_.front().work)();
      taken_.front().done.set_value(true);
    }
  }

  void close() {
    for (Letter& letter : std::exchange(taken_, {})) letter.done.set_value(false);
    for (Letter& letter : take(true)) letter.done.set_value(false);
  }

 private:
  struct Letter {
    const std::function<void()>* work;
    std::promise<bool> done;
  };

  std::list<Letter> take(bool last = false) {
    const std::scoped_lock lock(mutex_);
    closed_ |= last;
    return std::exchange(letters_, {});
  }

  Fd wake_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex_;
  std::list<Letter> letters_;
  std::list<Letter> taken_;  // only the loop's thread touches these
  bool closed_ = false;
};

}  // namespace proctap::trace
