// The reading end of the BPF ring buffer. libbpf's own loop gives a record's room back as soon as
// it has passed it on, so records could not wait there to be merged.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/handle.h"
#include "batch_wire.h"
#include "proctap/error.h"

namespace proctap::kernel {

// The room that a record takes in the ring or in a batch.
constexpr std::uint64_t framed_size(std::uint64_t record_size) {
  return (sizeof(wire_frame) + record_size + 7) / 8 * 8;
}

// Positions count bytes from the start of the run.
class Ring {
 public:
  static Result<Ring> map(int fd, std::uint64_t size, std::size_t largest_record);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t produced() const;
  [[nodiscard]] std::uint64_t released() const { return released_; }

  // The record whose frame is at a position below produced(). It waits for an unfinished one.
  [[nodiscard]] std::string_view record_at(std::uint64_t position) const;

  // Lets the programs overwrite what lies before a position.
  void release(std::uint64_t position);

 private:
  MemoryMap consumer_, producer_;
  const char* data_ = nullptr;
  std::uint64_t size_ = 0;
  std::uint64_t released_ = 0;
};

}  // namespace proctap::kernel
