// Reading binary data whose length cannot be trusted.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

namespace proctap {

// Takes values from the front of some bytes. Past their end they are zeros and empty text.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
  T take() {
    T value{};
    if (rest_.size() >= sizeof(T)) std::memcpy(&value, rest_.data(), sizeof(T));
    rest_.remove_prefix(std::min(sizeof(T), rest_.size()));
    return value;
  }

  std::string_view take_bytes(std::size_t size) {
    const std::string_view bytes(rest_.data(), std::min(size, rest_.size()));
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace proctap
