// What the tracer's thread has handed to the writer thread.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/handle.h"
#include "output/format/buffer.h"
#include "output/io/destination.h"

namespace proctap::output {

// Large enough that a system call and a wake-up cost little a line, small enough to stay in cache.
inline constexpr std::size_t kChunkSize = std::size_t{256} << 10U;

// A destination, numbered in the order in which they came into use.
struct Route {
  std::shared_ptr<Destination> destination;
  std::uint64_t number = 0;
};

// The point between two lines where another file begins.
struct Cut {
  std::size_t offset = 0;
  Route route;
  std::optional<Retention> rotation;  // none: only turn to `route`
};

// Whole lines.
struct Chunk {
  // The memory that it stands for: a reused chunk has been touched in full.
  [[nodiscard]] std::size_t weight() const { return std::max(kChunkSize, lines.size()); }

  Buffer lines;
  std::vector<Cut> cuts;
};

struct Backlog {
  // Read without the mutex.
  std::atomic<std::size_t> weight{0};  // of the chunks not yet written in full
  std::atomic<bool> closed{false};
  std::atomic<bool> stop{false};
  std::atomic<std::uint64_t> unwritten{0};  // in bytes; it falls as the writer makes progress
  Fd wake;                                  // an eventfd

  std::mutex mutex;
  std::condition_variable changed;  // for whoever waits for the writer
  std::deque<Chunk> chunks;
  std::vector<Buffer> spare;
  Route newest;
  bool asleep = false;  // the writer needs `wake` to notice a chunk
  bool ended = false;
  std::optional<Error> trouble;  // why writing fails at present
  std::optional<std::chrono::nanoseconds> hurried;
};

// The writer thread: writes chunks to `route` and those after it, until told to stop.
void write_backlog(Backlog& backlog, Route route);

}  // namespace proctap::output
