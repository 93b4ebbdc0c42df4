#include "hits/hit_decoder.h"

#include <bit>
#include <cstring>

#include "base/sql.h"

namespace proctap::hits {
namespace {

// The target's long double has the format of our own.
Value rounded_to_double(std::string_view bytes) {
  long double real = 0;
  if (bytes.size() != sizeof(real)) return {ValueState::unreadable};
  std::memcpy(&real, bytes.data(), sizeof(real));
  return {ValueState::whole, std::bit_cast<std::uint64_t>(static_cast<double>(real))};
}

// From what the record has, for a decoding that is neither `number` nor `text`.
Value converted(Value value, Decoding decoding) {
  if (decoding == Decoding::boolean) return {value.state, value.bits != 0 ? 1U : 0U};
  if (decoding == Decoding::long_float) return rounded_to_double(value.text);
  if (decoding != Decoding::single_float) return {ValueState::unsupported};
  const double widened = std::bit_cast<float>(static_cast<std::uint32_t>(value.bits));
  return {value.state, std::bit_cast<std::uint64_t>(widened)};
}

// It fills `value` in place: a copy of one that was just built has to wait for its stores.
void take_value(kernel::RecordReader& payload, Decoding decoding, bool unreadable, Value& value) {
  if (decoding == Decoding::text || decoding == Decoding::no_text ||
      decoding == Decoding::long_float) {
    const Text text = payload.take_text(payload.take<std::uint32_t>());
    value = {text.state, 0, text.text};
  } else {
    value = {unreadable ? ValueState::unreadable : ValueState::whole,
             payload.take<std::uint64_t>()};
  }
  if (decoding != Decoding::text && decoding != Decoding::number) [[unlikely]] {
    value = converted(value, decoding);
  }
}

}  // namespace

void HitDecoder::take_values(std::string_view record, const Spec& spec) {
  const auto& header = kernel::record_as<wire_header>(record);
  kernel::RecordReader payload(record.substr(sizeof(header)));
  if (header.type != WIRE_MARKER) payload.take_bytes(sizeof(wire_span));

  const std::size_t count = spec.wire.arg_count;
  for (std::size_t i = 0; i < count; ++i) {
    take_value(payload, spec.decodings[i], (header.unreadable >> i & 1U) != 0, values_[i]);
  }
  for (std::size_t i = 0; spec.masked.any() && i < count; ++i) {
    if (!spec.masked[i]) continue;
    masked_[i] = masked_sql(values_[i].text, values_[i].state == ValueState::truncated);
    values_[i].text = masked_[i];
  }
}

}  // namespace proctap::hits
