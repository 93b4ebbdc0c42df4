// How long a span took without the spans inside it, so that a flame graph counts no time twice.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "proctap/event.h"

namespace proctap::report {

// Spans arrive as they end, so the inner ones come first. Each thread has a list of those that no
// outer span has claimed yet. To bound it, old neighbours are joined, and of a span that has
// hundreds directly inside it, the first 1/64 of them may be missed.
class SelfTime {
 public:
  // The span must be a finished one, which ended at `end_ns`.
  std::uint64_t of(const event::Span& span, std::uint64_t end_ns);

  // How many entries all the lists have.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Unclaimed {
    std::uint64_t begin_ns, duration_ns, spans;
  };
  struct Thread {
    std::vector<Unclaimed> unclaimed;
    std::size_t join_at = 0;
    std::uint64_t last_end_ns = 0;
  };

  static void join_old_neighbours(Thread& thread);
  void forget_quiet_threads();

  std::map<std::tuple<std::uint64_t, std::int32_t>, Thread> threads_;  // by process start and tid
  std::size_t size_ = 0;
};

}  // namespace proctap::report
