// The ids of spans and traces. They are digests of what a recording says, so every export has the
// same ones. Changing anything here changes the ids of old recordings.
#pragma once

#include <cstdint>
#include <string_view>

#include "output/format/buffer.h"

namespace proctap::output::otlp {

// Names a span, and the trace of which that span is the root.
class Id {
 public:
  [[nodiscard]] Id with(std::uint64_t number) const {
    Id next;
    next.high_ = mixed(high_ ^ number);
    next.low_ = mixed(low_ + number) ^ high_;
    return next;
  }

  [[nodiscard]] Id with(std::string_view text) const {
    Id next = with(text.size());
    for (const char byte : text) next = next.with(static_cast<unsigned char>(byte));
    return next;
  }

  // OTLP takes an id of zeros for none.
  [[nodiscard]] std::uint64_t span() const { return low_ != 0 ? low_ : 1; }

  // Unlike other bytes in protobuf's JSON, these are hexadecimal.
  void append_span(Buffer& out) const { append_hex(out << '"', span()) << '"'; }
  void append_trace(Buffer& out) const { append_hex(append_hex(out << '"', high_), span()) << '"'; }

  bool operator==(const Id&) const = default;

 private:
  // A step of SplitMix64. Samplers count on every bit of a trace's id to look random.
  static std::uint64_t mixed(std::uint64_t bits) {
    bits += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EB;
    return bits ^ bits >> 31U;
  }

  static Buffer& append_hex(Buffer& out, std::uint64_t bits) {
    char* at = out.room(16);
    for (int shift = 60; shift >= 0; shift -= 4) *at++ = "0123456789abcdef"[bits >> shift & 0xFU];
    out.commit(at);
    return out;
  }

  std::uint64_t high_ = 1, low_ = 2;
};

}  // namespace proctap::output::otlp
