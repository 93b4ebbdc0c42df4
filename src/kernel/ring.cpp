#include "kernel/ring.h"

#include "base/errors.h"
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

}  // namespace proctap::kernel
