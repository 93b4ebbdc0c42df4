// Text that is the same in many lines, kept so that it is quick to write.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "output/format/wordwise.h"

namespace proctap::output {

// It is padded, and so is copied in whole blocks and without a call.
class Snippet {
 public:
  Snippet& operator=(std::string_view text) {
    size_ = text.size();
    padded_.assign(text).append(kBlock, ' ');
    return *this;
  }

  // How many bytes put() may write to.
  [[nodiscard]] std::size_t room() const { return size_ + kBlock; }

  char* put(char* at) const {
    const std::size_t size = size_;
    const char* const from = padded_.data();
    std::memcpy(at, from, kBlock);
    for (std::size_t done = kBlock; done < size; done += kBlock) {
      std::memcpy(at + done, from + done, kBlock);
    }
    return at + size;
  }

 private:
  static constexpr std::size_t kBlock = 32;

  std::string padded_ = std::string(kBlock, ' ');
  std::size_t size_ = 0;
};

// A text that ends in a number of which mostly just the last eight digits change, as a clock's do.
class ClockText {
 public:
  // `spell` gives the whole text for a value. It is called only if the other digits have changed.
  template <typename Spell>
  char* put(char* at, std::int64_t value, Spell spell) {
    if (value < first_ || value > last_) [[unlikely]] {
      return put_anew(at, value, spell(value));
    }
    return put_eight_digits(lead_.put(at), static_cast<std::uint64_t>(value - first_));
  }

 private:
  [[gnu::noinline]] char* put_anew(char* at, std::int64_t value, std::string_view text) {
    if (value >= kEightDigits && value <= INT64_MAX - kEightDigits) {
      lead_ = text.substr(0, text.size() - 8);
      first_ = value - value % kEightDigits;
      last_ = first_ + kEightDigits - 1;
    }
    return at + text.copy(at, text.size());
  }

  Snippet lead_;
  std::int64_t first_ = 1, last_ = 0;  // the values that begin with `lead_`
};

}  // namespace proctap::output
