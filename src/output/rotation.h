// When the next file begins.
#pragma once

#include <cstdint>
#include <limits>

#include "output/output.h"

namespace proctap::output {

// Counts lines when they are accepted, not when they are written: the lines that open a new file
// need their `seq` before any later event is given one.
class Rotation {
 public:
  void configure(const Settings& settings) {
    limit_ = settings.rotate_size.value_or(kNever);
    interval_ns_ = settings.rotate_interval
                       ? static_cast<std::uint64_t>(settings.rotate_interval->count())
                       : kNever;
  }

  // The file has `size` bytes, of which `opening` only repeat what earlier files told.
  void begin_file(std::uint64_t size, std::uint64_t opening, std::uint64_t now_ns) {
    size_ = size;
    opening_ = opening;
    begun_ns_ = now_ns;
  }

  void add(std::uint64_t bytes) { size_ += bytes; }

  // With many targets and a small limit, the opening lines alone would fill each file. So a file
  // is full only once it has as many bytes of new events as of opening lines.
  [[nodiscard]] bool is_full_before(std::uint64_t line) const {
    return size_ + line > limit_ && size_ > 2 * opening_;
  }

  [[nodiscard]] bool is_timed() const { return interval_ns_ != kNever; }

  // A file with no new event is not rotated: an idle run would replace every kept file.
  bool is_due(std::uint64_t now_ns) {
    if (now_ns - begun_ns_ < interval_ns_) return false;
    if (size_ == opening_) begun_ns_ = now_ns;
    return size_ > opening_;
  }

 private:
  static constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

  std::uint64_t limit_ = kNever, interval_ns_ = kNever;
  std::uint64_t size_ = 0, opening_ = 0, begun_ns_ = 0;
};

}  // namespace proctap::output
