// Numbers and bytes as every format writes them.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <string_view>

#include "base/value_text.h"
#include "output/format/buffer.h"
#include "output/format/wordwise.h"

namespace proctap::output {

template <std::integral Integer>
requires(sizeof(Integer) > 1) Buffer& operator<<(Buffer& out, Integer value) {
  char* at = out.room(1 + kDecimalRoom);
  auto magnitude = static_cast<std::uint64_t>(value);
  if constexpr (std::signed_integral<Integer>) {
    if (value < 0) {
      *at++ = '-';
      magnitude = 0 - magnitude;
    }
  }
  out.commit(put_decimal(at, magnitude));
  return out;
}

// "0x" and lower-case digits.
inline void append_address(Buffer& out, std::uint64_t address) {
  constexpr std::size_t kDigits = 16;
  char* const at = (out << "0x").room(kDigits);
  out.commit(std::to_chars(at, at + kDigits, address, 16).ptr);
}

inline void append_real(Buffer& out, double value) {
  out.commit(put_real(out.room(kRealRoom), value));
}

inline void append_base64(Buffer& out, std::string_view bytes) {
  out.commit(put_base64(out.room(base64_room(bytes)), bytes));
}

}  // namespace proctap::output
