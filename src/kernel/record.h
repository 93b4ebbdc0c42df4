// Reading what the BPF programs write.
#pragma once

#include <atomic>
#include <cstring>
#include <string_view>

#include "base/byte_reader.h"
#include "proctap/event.h"
#include "wire.h"

namespace proctap::kernel {

class RecordReader : public ByteReader {
 public:
  using ByteReader::ByteReader;

  // Takes the bytes that a length word tells of.
  Text take_text(std::uint32_t word) {
    static_assert(WIRE_TRUNCATED >> 28 == static_cast<int>(ValueState::truncated) &&
                  WIRE_NULL >> 28 == static_cast<int>(ValueState::null) &&
                  WIRE_UNREADABLE >> 28 == static_cast<int>(ValueState::unreadable));
    return {take_bytes(word & WIRE_LENGTH_MASK), static_cast<ValueState>(word >> 28U & 3U)};
  }
};

// Records begin at multiples of 8, and each kind begins with its struct.
template <typename T>
const T& record_as(std::string_view record) {
  return *reinterpret_cast<const T*>(record.data());
}

// NOLINTNEXTLINE(*-avoid-c-arrays): the wire format's
inline std::string_view comm_text(const char (&comm)[WIRE_COMM]) {
  return {comm, ::strnlen(comm, WIRE_COMM)};
}

inline Process process_in(const wire_header& header) {
  return {header.pid, header.ns_pid, header.start_ns, comm_text(header.comm)};
}

// For the words of wire_shared, which running programs read and write.
template <typename T>
std::atomic_ref<T> live(T& word) {
  return std::atomic_ref<T>(word);
}

}  // namespace proctap::kernel
