// The names that a JIT gives its code in /tmp/perf-PID.map: lines of START SIZE NAME, with
// hexadecimal numbers. The file may grow, be rewritten, or hold anything at all.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/handle.h"
#include "stacks/place.h"

namespace proctap::stacks {

// The process that a stack is from.
struct Owner {
  std::int32_t pid = 0;
  std::int32_t ns_pid = 0;  // 0 if its pid namespace is ours
  std::uint64_t start_ns = 0;
  std::uint32_t uid = 0;
};

// Empty unless it is a regular file that the owner, or root, has written since the owner began.
Fd open_perf_map(const Owner& owner);

class PerfMap {
 public:
  // Past this, the names so far make way for later ones.
  static constexpr std::size_t kMostBytes = std::size_t{64} << 20U;

  // Reads the lines that are new. A later line takes the place of those that it overlaps.
  void update(int fd);

  // Null if no line covers the address.
  [[nodiscard]] SharedPlace find(std::uint64_t address, bool is_return_address) const;
  // About how much memory it takes.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Entry {
    std::uint64_t start;
    std::string name;
  };

  void add(std::string_view line);

  std::map<std::uint64_t, Entry> by_end_;
  std::size_t size_ = 0;
  std::uint64_t position_ = 0;  // in the file
  std::string last_read_;       // the bytes before `position_`, which a rewrite would change
  std::string line_;            // the beginning of one whose end has yet to be read
};

}  // namespace proctap::stacks
