// The markers and spans of one process, oldest first, packed into chunks of memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <vector>

#include "base/owned_container.h"
#include "emit/pending_stack.h"
#include "emit/tally.h"
#include "proctap/event.h"

namespace proctap::emit {

class HitQueue {
 public:
  // A hit, as it was pushed. Its views are valid until the queue changes.
  struct Hit {
    EventBody body;
    SharedStack stack;
    Tally tally;
  };

  explicit HitQueue(const Process& process)
      : process_{process.pid, process.ns_pid, process.start_ns} {}

  // For all of its hits.
  void set_container(const SharedContainer& container) {
    if (container != container_) container_ = container;
  }

  // `span` is null for a marker, and else the span whose marker it is.
  void push(std::uint64_t boot_ns, const event::Marker& marker, const event::Span* span,
            const SharedStack& stack, const Tally& tally);

  [[nodiscard]] std::size_t count() const { return count_; }
  // The bytes of memory that it takes. They change in steps of a chunk, or of a stack.
  [[nodiscard]] std::size_t size() const { return size_; }

  // These need a hit in the queue.
  [[nodiscard]] std::uint64_t oldest_ns() const;
  Hit oldest();
  void pop();
  // Pops the oldest, and counts it as filtered.
  void discard();

  void request_stacks() const;

 private:
  struct Head;
  struct Chunk {
    std::vector<char> bytes;
    std::size_t begin = 0, end = 0;
    std::vector<SharedStack> stacks{};  // of those hits that have one
    std::size_t first_stack = 0;
  };
  static constexpr std::size_t kOwnSize = 256;  // with its entries in the recorder's tables

  char* room_for(std::size_t size);
  [[nodiscard]] const Head& oldest_head() const;

  Process process_;  // without a name, which each hit has
  SharedContainer container_;
  std::list<Chunk> chunks_;
  std::size_t count_ = 0, size_ = kOwnSize;
  std::vector<Value> values_;  // of oldest()
};

}  // namespace proctap::emit
