// How many damaged files may have lost lines of a window of time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>

#include "report/read/unpacker.h"
#include "report/read/window.h"

namespace proctap::report {

// What damage hides lies between the events that are read before and after it, in whichever files.
class DamagedFiles {
 public:
  explicit DamagedFiles(Window window) : window_(window) {}

  // These three are called in the order of reading. An event that has no time is passed over.
  void add_event(std::int64_t unix_ns) {
    if (unix_ns == 0) return;
    if (!undecided_.empty()) decide(unix_ns);
    last_ = unix_ns;
    file_has_time_ = true;
  }
  void add_hole() { add_hole_since(last_); }
  void end_file(Damage damage);

  [[nodiscard]] std::uint64_t count() const;

 private:
  void add_hole_since(std::int64_t time);
  void decide(std::int64_t next);

  Window window_;
  std::size_t file_ = 0;
  bool file_has_time_ = false;
  std::int64_t last_ = Window().since;
  std::int64_t before_file_ = last_;
  std::set<std::size_t> undecided_;  // those with a hole that no event has followed yet
  std::int64_t since_ = 0;           // when the first such hole may have begun
  std::set<std::size_t> counted_;
};

}  // namespace proctap::report
