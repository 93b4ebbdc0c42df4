// The bytes that lines are formatted into.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

namespace proctap::output {

// Unlike a string it never initialises its spare room, so pages are touched only when used and a
// formatter may write ahead of the end.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t capacity) { grow(capacity); }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    bytes_ = std::move(other.bytes_);
    end_ = std::exchange(other.end_, nullptr);
    limit_ = std::exchange(other.limit_, nullptr);
    return *this;
  }

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - bytes_.get()); }
  [[nodiscard]] bool empty() const { return end_ == bytes_.get(); }
  [[nodiscard]] std::string_view view() const { return {bytes_.get(), size()}; }

  // The end, with at least `count` bytes free behind it. commit() says how far they were used.
  char* room(std::size_t count) {
    if (static_cast<std::size_t>(limit_ - end_) < count) [[unlikely]] {
      grow(2 * (size() + count));
    }
    return end_;
  }
  void commit(char* end) { end_ = end; }
  void shrink_to(std::size_t size) { end_ = bytes_.get() + size; }

  // Empties it and returns its pages to the kernel, which freeing it need not do.
  void discard() {
    end_ = bytes_.get();
    const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    void* first = end_;
    auto bytes = static_cast<std::size_t>(limit_ - end_);
    if (std::align(page, page, first, bytes) != nullptr) {
      ::madvise(first, bytes - bytes % page, MADV_DONTNEED);
    }
  }

  Buffer& operator<<(std::string_view text) {
    if (!text.empty()) {
      char* const at = room(text.size());
      std::memcpy(at, text.data(), text.size());
      end_ = at + text.size();
    }
    return *this;
  }
  Buffer& operator<<(char letter) { return *this << std::string_view(&letter, 1); }

 private:
  using Bytes = char[];  // NOLINT(modernize-avoid-c-arrays): a vector would zero it

  [[gnu::noinline]] void grow(std::size_t capacity) {
    auto larger = std::make_unique_for_overwrite<Bytes>(capacity);
    end_ = std::copy(bytes_.get(), end_, larger.get());
    limit_ = larger.get() + capacity;
    bytes_ = std::move(larger);
  }

  std::unique_ptr<Bytes> bytes_;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace proctap::output
