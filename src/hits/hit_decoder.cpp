#include "hits/hit_decoder.h"

#include <bit>
#include <cstring>

#include "base/sql.h"
#include "kernel/record.h"

namespace proctap::hits {
namespace {

// The target's long double has the format of our own.
Value rounded_to_double(const Text& bytes) {
  long double real = 0;
  if (bytes.text.size() != sizeof(real)) return {ValueState::unreadable};
  std::memcpy(&real, bytes.text.data(), sizeof(real));
  return {ValueState::whole, std::bit_cast<std::uint64_t>(static_cast<double>(real))};
}

Value take_value(kernel::RecordReader& payload, Decoding decoding, bool unreadable) {
  if (decoding == Decoding::long_float) {
    return rounded_to_double(payload.take_text(payload.take<std::uint32_t>()));
  }
  if (decoding == Decoding::text || decoding == Decoding::no_text) {
    const Text text = payload.take_text(payload.take<std::uint32_t>());
    return decoding == Decoding::text ? Value{text.state, 0, text.text}
                                      : Value{ValueState::unsupported};
  }
  Value value{unreadable ? ValueState::unreadable : ValueState::whole,
              payload.take<std::uint64_t>()};
  if (decoding == Decoding::boolean) {
    value.bits = value.bits != 0 ? 1 : 0;
  } else if (decoding == Decoding::single_float) {
    const double widened = std::bit_cast<float>(static_cast<std::uint32_t>(value.bits));
    value.bits = std::bit_cast<std::uint64_t>(widened);
  } else if (decoding == Decoding::no_number) {
    value = {ValueState::unsupported};
  }
  return value;
}

}  // namespace

event::Marker HitDecoder::decode(std::string_view record, const Spec& spec) {
  const auto& header = kernel::record_as<wire_header>(record);
  kernel::RecordReader payload(record.substr(sizeof(header)));
  if (header.type != WIRE_MARKER) payload.take_bytes(sizeof(wire_span));

  const std::size_t count = spec.wire.arg_count;
  for (std::size_t i = 0; i < count; ++i) {
    values_[i] = take_value(payload, spec.decodings[i], (header.unreadable >> i & 1U) != 0);
    if (spec.masked[i]) {
      masked_[i] = masked_sql(values_[i].text, values_[i].state == ValueState::truncated);
      values_[i].text = masked_[i];
    }
  }
  return {kernel::process_in(header),
          header.tid,
          spec.info,
          std::span(values_).first(spec.info->parameters.size()),
          {}};
}

}  // namespace proctap::hits
