#include "kernel/ring.h"

#include <linux/bpf.h>

#include <thread>

#include "base/errors.h"
#include "kernel/record.h"
#include "kernel/support.h"

namespace proctap::kernel {

Result<Ring> Ring::map(int fd, std::uint64_t size, std::size_t largest_record) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  Ring ring;
  ring.size_ = size;
  ring.consumer_ = map_memory(fd, page, PROT_READ | PROT_WRITE, MAP_SHARED);
  // The kernel repeats the data after its end, so that a record that wraps is in one piece.
  const std::size_t repeated = std::min<std::size_t>(size, largest_record + page);
  ring.producer_ =
      map_memory(fd, page + size + repeated, PROT_READ, MAP_SHARED, static_cast<off_t>(page));
  if (!ring.consumer_ || !ring.producer_) {
    return system_error("cannot map the ring buffer", errno,
                        errno == EAGAIN ? kLockedMemoryHint : "lower --ring-size");
  }
  ring.data_ = reinterpret_cast<const char*>(ring.producer_.get() + page);
  return ring;
}

std::uint64_t Ring::produced() const {
  return __atomic_load_n(reinterpret_cast<const std::uint64_t*>(producer_.get()), __ATOMIC_ACQUIRE);
}

// The programs discard no record.
std::string_view Ring::record_at(std::uint64_t position) const {
  static_assert(sizeof(wire_frame) == BPF_RINGBUF_HDR_SZ);
  const auto* frame = reinterpret_cast<const wire_frame*>(data_ + (position & (size_ - 1)));
  for (;;) {
    const std::uint32_t size = __atomic_load_n(&frame->size, __ATOMIC_ACQUIRE);
    if ((size & BPF_RINGBUF_BUSY_BIT) == 0) return {reinterpret_cast<const char*>(frame + 1), size};
    std::this_thread::yield();  // its writer can be preempted, though never for long
  }
}

void Ring::release(std::uint64_t position) {
  released_ = position;
  live(*reinterpret_cast<std::uint64_t*>(consumer_.get()))
      .store(position, std::memory_order_release);
}

}  // namespace proctap::kernel
