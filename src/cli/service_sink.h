// A sink that passes everything on, and does a service's periodic work in the tracer's thread.
#pragma once

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>
#include <variant>

#include "cli/notifier.h"
#include "proctap/sink.h"

namespace proctap::cli {

class ServiceSink final : public Sink {
 public:
  // `on_ready` is called once, when the `ready` event has been flushed.
  ServiceSink(Sink& next, const Notifier& notifier, std::function<void()> on_ready)
      : next_(next), notifier_(notifier), on_ready_(std::move(on_ready)) {}

  bool write(const Event& event) override {
    if (std::holds_alternative<event::Ready>(event.body)) ready_ = true;
    return next_.write(event);
  }

  void flush() override {
    next_.flush();
    if (ready_ && on_ready_) std::exchange(on_ready_, {})();
    feed_watchdog();
  }

  void warn(const Error& warning) override { next_.warn(warning); }

  // Otherwise glibc would keep the memory that a burst of processes once needed.
  void status(const Status& status) override {
    next_.status(status);
    ::malloc_trim(0);
  }

  [[nodiscard]] bool congested() const override { return next_.congested(); }
  [[nodiscard]] bool closed() const override { return next_.closed(); }

 private:
  using Clock = std::chrono::steady_clock;

  // Sent from the tracer's own thread, so that the watchdog fires if that thread hangs.
  void feed_watchdog() {
    const auto limit = notifier_.watchdog();
    if (!limit || Clock::now() < next_feed_) return;
    next_feed_ =
        Clock::now() + std::min<std::chrono::microseconds>(*limit / 3, std::chrono::seconds(5));
    notifier_.feed_watchdog();
  }

  Sink& next_;
  const Notifier& notifier_;
  std::function<void()> on_ready_;
  bool ready_ = false;
  Clock::time_point next_feed_;
};

}  // namespace proctap::cli
