// Keeps a flood of events from filling the page cache. That would push out the target's files, and
// in a virtual machine a page that is used for the first time costs more than the lines in it.
#pragma once

#include <fcntl.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/clock.h"
#include "base/fd_path.h"
#include "base/handle.h"
#include "base/quiet_thread.h"

namespace proctap::output {

class CacheLimit {
 public:
  // `size` bytes have been appended to the file, which now has `total`.
  void appended(int fd, std::uint64_t size, std::uint64_t total) {
    since_step_ += size;
    if (since_step_ < kStep) return;
    since_step_ = 0;
    const std::uint64_t now = boot_now();
    const bool flood = now - std::exchange(step_ns_, now) < kSecond / 4;
    if (!flood || total <= kStep || busy_->exchange(true)) return;
    // This starts writing pages back, and drops those that have been. A slow disk blocks it, so it
    // has a thread of its own, and a descriptor that does not share the file's lock.
    Fd own(::open(path_of(fd).c_str(), O_RDONLY | O_CLOEXEC));
    quiet_thread("proctap-cache", [file = std::move(own), busy = busy_, total] {
      ::posix_fadvise(file.get(), 0, static_cast<off_t>(total - kStep), POSIX_FADV_DONTNEED);
      *busy = false;
    }).detach();
  }

 private:
  // Pages that are used again this soon are still in the processor's cache.
  static constexpr std::uint64_t kStep = std::uint64_t{4} << 20U;

  std::uint64_t since_step_ = 0, step_ns_ = 0;
  std::shared_ptr<std::atomic<bool>> busy_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace proctap::output
