// Ends the blocking calls of the thread that made it, from a given time on.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/wake_signal.h"

namespace proctap::target {

class Alarm {
 public:
  Alarm() {
    accept_wake_signal();
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kWakeSignal;
    event._sigev_un._tid = ::gettid();
    exists_ = ::timer_create(CLOCK_BOOTTIME, &event, &timer_) == 0;
  }
  ~Alarm() {
    if (exists_) ::timer_delete(timer_);
  }
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  // If not, errno says why.
  explicit operator bool() const { return exists_; }

  // A time of boot_now(), or UINT64_MAX for never. The signal can come just before the thread
  // begins to wait, so it is repeated until another time is set.
  void set(std::uint64_t time) {
    if (std::exchange(time_, time) == time) return;
    itimerspec setting{};
    if (time != UINT64_MAX) {
      const std::uint64_t now = boot_now();
      const auto left = static_cast<long>(std::max(time, now + 1) - now);
      constexpr auto kWhole = static_cast<long>(kSecond);
      setting = {.it_interval = {0, kMillisecond}, .it_value = {left / kWhole, left % kWhole}};
    }
    ::timer_settime(timer_, 0, &setting, nullptr);
  }

 private:
  timer_t timer_{};
  bool exists_ = false;
  std::uint64_t time_ = UINT64_MAX;
};

}  // namespace proctap::target
