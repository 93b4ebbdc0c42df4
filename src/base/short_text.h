// Comparing and copying texts of a few bytes, for which a call of libc costs more than the work.
// Up to 32 bytes are taken as two pieces, which may overlap.
#pragma once

#include <cstddef>
#include <cstring>
#include <string_view>

namespace proctap {

[[gnu::always_inline]] inline bool same_text(std::string_view one, std::string_view other) {
  const std::size_t size = other.size();
  if (one.size() != size) return false;
  const auto same_ends = [&](std::size_t word) __attribute__((always_inline)) {
    return std::memcmp(one.data(), other.data(), word) == 0 &&
           std::memcmp(one.data() + size - word, other.data() + size - word, word) == 0;
  };
  if (size > 32) return one == other;
  if (size >= 16) return same_ends(16);
  if (size >= 8) return same_ends(8);
  if (size >= 4) return same_ends(4);
  if (size >= 2) return same_ends(2);
  return size == 0 || one[0] == other[0];
}

// Returns the end of the copy.
[[gnu::always_inline]] inline char* put_text(char* to, std::string_view text) {
  const std::size_t size = text.size();
  const auto copy_ends = [&](std::size_t word) __attribute__((always_inline)) {
    std::memcpy(to, text.data(), word);
    std::memcpy(to + size - word, text.data() + size - word, word);
  };
  if (size > 32) {
    std::memcpy(to, text.data(), size);
  } else if (size >= 16) {
    copy_ends(16);
  } else if (size >= 8) {
    copy_ends(8);
  } else if (size >= 4) {
    copy_ends(4);
  } else if (size >= 2) {
    copy_ends(2);
  } else if (size == 1) {
    *to = text[0];
  }
  return to + size;
}

}  // namespace proctap
