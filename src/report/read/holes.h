// How many of the lines that a run's `seq` skips may have belonged to a window of time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>

#include "report/read/window.h"

namespace proctap::report {

class Holes {
 public:
  // Past this many holes, a further one is counted though a later file may fill it.
  static constexpr std::size_t kMostHoles = 10'000;

  explicit Holes(Window window) : window_(window) {}

  // Each line once, in any order of files.
  void add(std::uint64_t seq, std::int64_t time);

  [[nodiscard]] std::uint64_t missing() const { return missing_; }
  // Whether every line so far has had the next number, in the window or not.
  [[nodiscard]] bool is_unbroken() const { return is_unbroken_; }

 private:
  struct Hole {
    std::uint64_t end;  // the first `seq` after it
    Window time;        // from the line before it to the line after it
  };
  void add_hole(std::uint64_t first, Hole hole);

  Window window_;
  std::map<std::uint64_t, Hole> holes_;  // by first `seq`
  std::uint64_t missing_ = 0;
  std::uint64_t next_seq_ = 0;
  bool is_unbroken_ = true;
  std::int64_t last_time_ = std::numeric_limits<std::int64_t>::min();  // of the highest `seq`
  std::int64_t latest_time_ = last_time_;
};

}  // namespace proctap::report
