// Digits and plain text, eight bytes at a time.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace proctap::output {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint64_t kEachByte = 0x0101010101010101;
inline constexpr std::uint64_t kHighBits = 0x80 * kEachByte;
inline constexpr std::uint32_t kEightDigits = 100'000'000;
inline constexpr std::size_t kDecimalRoom = 24;  // what put_decimal may write to

// The digits of a value below 10^8, one a byte, the first in the lowest. Each step halves every
// lane at once, dividing by a multiplication that is exact in the lane's range.
inline std::uint64_t spread_digits(std::uint64_t value) {
  const std::uint64_t fours = value / 10'000 | (value % 10'000) << 32U;
  const std::uint64_t hundreds = (fours * 10'486 >> 20U) & 0x0000007F0000007F;
  const std::uint64_t twos = hundreds | (fours - hundreds * 100) << 16U;
  const std::uint64_t tens = (twos * 103 >> 10U) & 0x000F000F000F000F;
  return tens | (twos - tens * 10) << 8U;
}

// Exactly eight digits.
inline char* put_eight_digits(char* at, std::uint64_t value) {
  const std::uint64_t text = spread_digits(value) + '0' * kEachByte;
  std::memcpy(at, &text, sizeof text);
  return at + sizeof text;
}

// A value below 10^8 without leading zeros.
inline char* put_leading_digits(char* at, std::uint64_t value) {
  const std::uint64_t digits = spread_digits(value);
  const auto zeros = static_cast<unsigned>(std::countr_zero(digits | 1ULL << 56U)) / 8;
  const std::uint64_t text = (digits + '0' * kEachByte) >> (8 * zeros);
  std::memcpy(at, &text, sizeof text);
  return at + sizeof text - zeros;
}

inline char* put_decimal(char* at, std::uint64_t value) {
  if (value < kEightDigits) return put_leading_digits(at, value);
  const std::uint64_t upper = value / kEightDigits;
  at = upper < kEightDigits
           ? put_leading_digits(at, upper)
           : put_eight_digits(put_leading_digits(at, upper / kEightDigits), upper % kEightDigits);
  return put_eight_digits(at, value % kEightDigits);
}

// Zero if all bytes are plain: printable ASCII, but neither a quote nor a backslash. Otherwise the
// lowest bit set is in the first byte that is not.
inline std::uint64_t special_bytes(std::uint64_t word) {
  const std::uint64_t control = word - ' ' * kEachByte;
  const std::uint64_t quote = (word ^ '"' * kEachByte) - kEachByte;
  const std::uint64_t backslash = (word ^ '\\' * kEachByte) - kEachByte;
  return (word | (word + kEachByte) | control | quote | backslash) & kHighBits;
}

// Copies the bytes of a `Word` and returns them.
template <typename Word>
std::uint64_t copy_word(char* to, const char* from) {
  Word word;
  std::memcpy(&word, from, sizeof word);
  std::memcpy(to, &word, sizeof word);
  return word;
}

// Copies `text` for as long as it is plain, and returns how far that was. May write as many bytes
// as `text` has, and reads none beyond it.
inline std::size_t copy_plain(char* to, std::string_view text) {
  const char* const from = text.data();
  const std::size_t size = text.size();
  std::size_t done = 0;
  if (size >= 8) {
    for (;; done = done + 16 <= size ? done + 8 : size - 8) {
      const std::uint64_t special = special_bytes(copy_word<std::uint64_t>(to + done, from + done));
      if (special != 0) return done + static_cast<std::size_t>(std::countr_zero(special)) / 8;
      if (done + 8 == size) return size;
    }
  }
  if (size >= 4) {
    const std::uint64_t head = copy_word<std::uint32_t>(to, from);
    const std::uint64_t tail = copy_word<std::uint32_t>(to + size - 4, from + size - 4);
    if (special_bytes(head | tail << 32U) == 0) return size;
  }
  while (done < size &&
         (special_bytes(copy_word<std::uint8_t>(to + done, from + done)) & 0xFFU) == 0) {
    ++done;
  }
  return done;
}

}  // namespace proctap::output
