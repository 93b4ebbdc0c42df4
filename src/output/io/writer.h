// Buffers lines and has a thread of its own write them.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <thread>

#include "output/io/backlog.h"

namespace proctap::output {

// Only wait_briefly(), finish() and the destructor wait. But for hurry(), it is for one thread at a
// time.
class Writer {
 public:
  // `wake` is an eventfd.
  Writer(std::shared_ptr<Destination> destination, Fd wake);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  // Append whole lines here, then call lines_added(). They may wait for flush().
  Buffer& lines() { return open_.lines; }
  void lines_added() {
    if (open_.lines.size() >= kChunkSize - kLineAllowance) [[unlikely]] {
      hand_over(kWorthWaking);
    }
    // The thread has last had these bytes, so they are in another processor's cache.
    const char* const ahead = open_.lines.room(kLineAllowance) + kLineAllowance / 2;
    for (std::size_t i = 0; i < kUsualLine; i += kCacheLine) __builtin_prefetch(ahead + i, 1);
  }
  void flush() { hand_over(0); }

  // These take effect after the lines appended so far.
  void rotate(Retention retention);
  void redirect(std::shared_ptr<Destination> destination);

  // The memory that unwritten lines hold. It grows only in calls from the appending thread.
  [[nodiscard]] std::size_t weight() const {
    return backlog_->weight.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t unwritten() const { return backlog_->unwritten; }
  [[nodiscard]] bool closed() const { return backlog_->closed.load(std::memory_order_relaxed); }

  // Gives the thread a moment to write all lines, and to warn if it cannot.
  void wait_briefly();

  // As those of Output.
  Result<> finish(std::optional<std::chrono::nanoseconds> patience);
  void hurry(std::chrono::nanoseconds patience);

 private:
  static constexpr std::size_t kLineAllowance = 4096;
  static constexpr std::size_t kCacheLine = 64, kUsualLine = 5 * kCacheLine;

  // Waking the thread for every chunk of a flood adds a tenth to the cost of a line. Waiting for
  // more than two leaves it idle until the buffer is nearly congested.
  static constexpr std::size_t kWorthWaking = 2 * kChunkSize;

  // Wakes the thread if at least `enough` waits for it.
  void hand_over(std::size_t enough);
  // These need the mutex.
  void queue_open_chunk();
  bool join_last_chunk();

  void wake();
  void stop();

  std::shared_ptr<Backlog> backlog_;  // a thread that is stuck in a write outlives this object
  Route route_;
  Chunk open_;
  std::thread thread_;
};

}  // namespace proctap::output
