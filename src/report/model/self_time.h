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
//
// Goroutines share threads and move between them, and no event tells them apart. So in Go each
// chain of callers has a list instead, with the next spans below it. A call may then claim those of
// another goroutine, but calls with one chain share a box, whose sum is right.
class SelfTime {
 public:
  // The span must be a finished one, which ended at `end_ns`. Only spans of its own job can be
  // inside it.
  std::uint64_t of(const event::Span& span, std::uint64_t end_ns, std::string_view job = {});

  // How many entries all the lists have.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Unclaimed {
    std::uint64_t begin_ns, end_ns;
    std::uint64_t duration_ns, spans;
  };
  struct List {
    std::vector<Unclaimed> unclaimed;  // in the order of their beginnings
    std::size_t join_at = 0;
    std::uint64_t last_end_ns = 0;
    bool is_of_thread = false;  // time in which its spans overlap counts once
    bool has_spans = false;     // of a chain: calls with that very chain are traced
  };

  std::uint64_t on_thread(const event::Marker& hit, std::uint64_t begin_ns, std::uint64_t end_ns);
  std::uint64_t in_goroutine(const event::Marker& hit, std::uint64_t begin_ns,
                             std::uint64_t end_ns);
  List& list_of(const Process& process, std::uint64_t id, std::uint64_t end_ns);
  void append(List& list, const Unclaimed& entry);
  std::uint64_t claim(List& list, std::uint64_t since_ns, std::uint64_t most_ns);
  static void join_old_neighbours(List& list);
  void forget_quiet_lists();

  // By the hash of the job, the start of the process, and the tid or the hash of the chain.
  std::map<std::tuple<std::size_t, std::uint64_t, std::uint64_t>, List> lists_;
  std::size_t job_ = 0;  // the hash of the present span's
  std::size_t size_ = 0;
};

}  // namespace proctap::report
