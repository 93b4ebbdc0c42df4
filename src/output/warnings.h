// The warnings that wait for their place in the stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "proctap/error.h"

namespace proctap::output {

// Safe in any thread. Past a limit warnings are only counted, and one more then gives the count.
class Warnings {
 public:
  struct Entry {
    std::uint64_t boot_ns = 0;
    Error warning;
    std::string job{};
  };

  void add(Entry entry);
  // The oldest, if there is one.
  std::optional<Entry> take();

 private:
  void add_count_of_dropped();

  std::mutex mutex_;
  std::deque<Entry> waiting_;
  std::size_t bytes_ = 0;
  std::uint64_t dropped_ = 0, last_dropped_ns_ = 0;
};

}  // namespace proctap::output
