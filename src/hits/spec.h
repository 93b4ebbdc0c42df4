// A spec says how to handle the hits of a site: in the kernel, and when their records are decoded.
// Sites that are alike share one.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <span>
#include <vector>

#include "beam_wire.h"
#include "catalog/signature.h"
#include "filter_wire.h"
#include "proctap/marker.h"
#include "sites/call.h"
#include "sites/operand.h"
#include "sites/site.h"
#include "wire.h"

namespace proctap::hits {

// How an argument's bytes in a record become a value. The last two have no value to give.
enum class Decoding : std::uint8_t {
  number,
  boolean,
  single_float,
  long_float,
  text,
  no_number,
  no_text
};

// A wire_filter without its unused room.
struct Filter {
  [[nodiscard]] wire_filter encoded() const;

  __u8 first = WIRE_PASSES;
  std::vector<wire_step> steps{};
  std::vector<wire_condition> conditions{};
};

struct Spec {
  wire_spec wire{};
  Filter filter{};
  std::array<Decoding, kMaxArguments> decodings{};
  const MarkerInfo* info = nullptr;
  std::uint32_t id = 0;
  std::bitset<kMaxArguments> masked{};  // SQL whose literals --mask-literals hides
};

// Sets the arguments of a spec that has its `info`: one operand for each parameter, and then any
// that only the kernel uses. `shift` is how far the probe is beyond the site.
void encode_arguments(Spec& spec, std::span<const Operand> operands, std::uint64_t shift);

void encode_span_role(Spec& spec, const catalog::SpanRole& role);

void encode_call_step(Spec& spec, const CallStep& step);

// What the site's source has for the kernel besides operands. Call it after encode_arguments.
void encode_source(Spec& spec, const Site& site);

wire_beam_layout encode_beam_layout(const BeamVm& vm);

// Tells the marker program which short ways it can take. Call it last.
void encode_shortcuts(Spec& spec);

}  // namespace proctap::hits
