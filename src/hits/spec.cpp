#include "hits/spec.h"

#include <algorithm>

#include "stack_wire.h"

namespace proctap::hits {
namespace {

constexpr Register kProgramCounter = program_counter(Arch::x86_64);  // where alone a probe moves
static_assert(kMostHops == WIRE_HOPS && catalog::kMostKeyArguments == WIRE_SPAN_KEYS);
static_assert(static_cast<int>(StatementStep::status) == WIRE_STATUS &&
              static_cast<int>(StatementStep::aborts) == WIRE_ABORTS);
static_assert(static_cast<int>(BeamRegister::port_id) == WIRE_BEAM_PORT_ID &&
              static_cast<int>(BeamRegister::driver_entry) == WIRE_BEAM_DRIVER_ENTRY &&
              static_cast<int>(BeamSite::Subject::driver) == WIRE_BEAM_DRIVER);
static_assert(static_cast<int>(IoForm::messages) == WIRE_IO_MESSAGES &&
              static_cast<int>(IoText::local) == WIRE_IO_LOCAL);

bool is_text(ArgType type) { return type == ArgType::str || type == ArgType::bytes; }

// Whether a wide or a spelt operand can be shown as `parameter` asks. Every other operand can.
bool suits(const Operand& operand, const Parameter& parameter) {
  const ArgType type = parameter.type;
  if (operand.spelling != Operand::Spelling::none) return is_text(type) && !parameter.length;
  return !operand.is_wide() || is_text(type) || operand.size == 16;
}

Decoding decoding_for(const Operand& operand, ArgType type) {
  const bool supported = operand.kind != Operand::Kind::unsupported;
  if (is_text(type)) return supported ? Decoding::text : Decoding::no_text;
  if (!supported || (type == ArgType::real && operand.size < sizeof(float)))
    return Decoding::no_number;
  if (type == ArgType::real && operand.is_wide()) return Decoding::long_float;
  if (type == ArgType::real && operand.size == sizeof(float)) return Decoding::single_float;
  return type == ArgType::boolean ? Decoding::boolean : Decoding::number;
}

wire_spelling encode(Operand::Spelling spelling) {
  if (spelling == Operand::Spelling::literal) return WIRE_SPELLS_LITERAL;
  return spelling == Operand::Spelling::beam_id ? WIRE_SPELLS_BEAM_ID : WIRE_SPELLS_IO_TEXT;
}

wire_arg encode(const Operand& operand, const Parameter& parameter, std::uint64_t shift) {
  using Kind = Operand::Kind;
  wire_arg arg{.size = sizeof(std::uint64_t),
               .base = WIRE_REGISTERS,
               .index = WIRE_REGISTERS,
               .length_arg = static_cast<__u8>(parameter.length.value_or(WIRE_NO_ARG))};
  unsigned flags = is_text(parameter.type) ? WIRE_ARG_TEXT : 0;
  if (operand.kind == Kind::unsupported) {
    flags |= WIRE_ARG_UNSUPPORTED;
  } else {
    arg.displacement = operand.displacement;
    if (operand.base == kProgramCounter) arg.displacement -= static_cast<std::int64_t>(shift);
    arg.size = operand.size;
    arg.base = operand.base.value_or(WIRE_REGISTERS);
    arg.index = operand.index.value_or(WIRE_REGISTERS);
    arg.scale_shift = operand.scale_shift;
    arg.right_shift = operand.right_shift;
    if (operand.kind == Kind::memory) flags |= WIRE_ARG_MEMORY;
    if (operand.kind == Kind::memory || operand.index || !operand.hops.empty())
      flags |= WIRE_ARG_INDIRECT;
    arg.hop_count = operand.hops.size() & 7U;
    arg.is_never_null = operand.length.has_value();
    if (operand.is_wide()) {
      // The kernel has no floating point, so it passes on the bytes of a long double.
      flags |= WIRE_ARG_INDIRECT;
      if (parameter.type == ArgType::real) flags |= WIRE_ARG_TEXT;
    } else if (operand.spelling != Operand::Spelling::none) {
      arg.length_arg = encode(operand.spelling);
    } else if (is_text(parameter.type) && !parameter.length) {
      flags |= WIRE_ARG_TERMINATED;
    }
    if (operand.index_width == IndexWidth::unsigned32) flags |= WIRE_ARG_INDEX_U32;
    if (operand.index_width == IndexWidth::signed32) flags |= WIRE_ARG_INDEX_S32;
    if (parameter.type == ArgType::integer && operand.is_signed) flags |= WIRE_ARG_SIGNED;
  }
  arg.flags = static_cast<__u8>(flags);
  return arg;
}

// `rejects` has the outcomes of the condition for which the whole filter fails.
wire_gate gate_for(const wire_condition& condition, __u8 position, const wire_arg& arg,
                   __u8 rejects) {
  if (arg.right_shift != 0) return {};
  wire_gate gate{.words = {condition.value}, .arg = position, .rejects = rejects};
  if (condition.comparison <= WIRE_UNSIGNED && (arg.flags & ~WIRE_ARG_SIGNED) == 0) {
    gate.kind = condition.comparison == WIRE_SIGNED ? WIRE_SIGNED_GATE : WIRE_UNSIGNED_GATE;
    return gate;
  }
  if (arg.flags != (WIRE_ARG_TEXT | WIRE_ARG_TERMINATED) || condition.comparison == WIRE_TEXT_PART)
    return {};
  const std::string_view text(reinterpret_cast<const char*>(condition.words), condition.value);
  const std::size_t length = text.size() + (condition.comparison == WIRE_WHOLE_TEXT ? 1 : 0);
  // Bytes that differ prove that the texts do. Equal ones prove the opposite only if they are all.
  if (length > sizeof(gate.words) || text.find('\0') != std::string_view::npos)
    gate.rejects &= WIRE_LESS;
  if ((gate.rejects & (WIRE_LESS | WIRE_EQUAL)) == 0) return {};
  gate.kind = WIRE_TEXT_GATE;
  gate.length = static_cast<__u8>(std::min(length, sizeof(gate.words)));
  std::copy_n(condition.words, std::size(gate.words), gate.words);
  return gate;
}

bool is_plain(const wire_spec& spec) {
  return spec.flags == 0 && std::ranges::all_of(spec.args, [](const wire_arg& arg) {
           return (arg.flags & (WIRE_ARG_TEXT | WIRE_ARG_INDIRECT)) == 0 && arg.right_shift == 0;
         });
}

wire_gate gate_of(const Spec& spec) {
  // Spans, calls and a VM's sites have work to do for a rejected hit too.
  if (spec.wire.flags != WIRE_HAS_FILTER) return {};
  wire_gate best{};
  // Every hit that passes takes these steps. A number needs no read, so it is preferred.
  for (__u8 at = spec.filter.first; at < WIRE_STEPS;) {
    const wire_step& step = spec.filter.steps[at];
    if (step.if_true != WIRE_FAILS && step.if_false != WIRE_FAILS) break;
    const wire_condition& condition = spec.filter.conditions[step.condition];
    const bool must_hold = step.if_false == WIRE_FAILS;
    const wire_gate gate =
        gate_for(condition, step.arg, spec.wire.args[step.arg],
                 must_hold ? static_cast<__u8>(~condition.outcomes) : condition.outcomes);
    if (gate.kind == WIRE_SIGNED_GATE || gate.kind == WIRE_UNSIGNED_GATE) return gate;
    if (best.kind == WIRE_NO_GATE) best = gate;
    at = must_hold ? step.if_true : step.if_false;
  }
  return best;
}

}  // namespace

wire_filter Filter::encoded() const {
  wire_filter wire{.first = first};
  std::ranges::copy(steps, wire.steps);
  std::ranges::copy(conditions, wire.conditions);
  return wire;
}

void encode_arguments(Spec& spec, std::span<const Operand> operands, std::uint64_t shift) {
  std::vector<Parameter> parameters = spec.info->parameters;
  parameters.resize(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].length) parameters[i].length = operands[i].length;
  }
  spec.wire.arg_count = static_cast<__u8>(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto is_readable = [&](std::size_t at) {
      return operands[at].kind != Operand::Kind::unsupported && suits(operands[at], parameters[at]);
    };
    // Text is of no use without its length.
    const bool has_value = is_readable(i) && is_readable(parameters[i].length.value_or(i));
    const Operand operand = has_value ? operands[i] : Operand{};
    spec.wire.args[i] = encode(operand, parameters[i], shift);
    std::ranges::transform(operand.hops, spec.wire.hops[i],
                           [](std::int64_t hop) { return static_cast<__s32>(hop); });
    if (operand.spelling == Operand::Spelling::literal) {
      operand.text.copy(reinterpret_cast<char*>(spec.wire.hops[i]), sizeof(spec.wire.hops[i]));
    }
    spec.decodings[i] = decoding_for(operand, parameters[i].type);
  }
}

void encode_span_role(Spec& spec, const catalog::SpanRole& role) {
  spec.wire.flags |= static_cast<__u8>(role.is_start ? WIRE_STARTS_SPAN : WIRE_ENDS_SPAN);
  if (role.nests) spec.wire.flags |= WIRE_NESTS;
  spec.wire.crosses_processes = role.crosses_processes;
  for (std::size_t i = 0; i < role.key.size() && i < WIRE_SPAN_KEYS; ++i) {
    spec.wire.key_args[i] = static_cast<__u8>(role.key[i] + 1);
  }
}

void encode_call_step(Spec& spec, const CallStep& step) {
  const bool is_entry = step.kind == CallStep::Kind::entry;
  unsigned flags = step.in_goroutine ? WIRE_CALL_IN_GOROUTINE : 0;
  if (is_entry) flags |= WIRE_CALL_IS_ENTRY;
  if (step.kind == CallStep::Kind::pass) flags |= WIRE_CALL_PASSES;
  if (step.kind == CallStep::Kind::no_pass) flags |= WIRE_CALL_DOES_NOT_PASS;
  if (step.can_be_passed) flags |= WIRE_CALL_CAN_BE_PASSED;
  if (step.can_be_repeated) flags |= WIRE_CALL_CAN_BE_REPEATED;
  // The usual entry takes the short way.
  if (!is_entry || step.in_span || step.can_be_passed) spec.wire.flags |= WIRE_IN_CALL;
  spec.wire.call = {step.frame_offset, step.distance, step.extent, static_cast<__u16>(flags),
                    step.variant};
}

void encode_source(Spec& spec, const Site& any_site) {
  spec.wire.statement_step = static_cast<__u8>(any_site.statement_step);
  // It ends one statement as it starts the next.
  if (any_site.statement_step == StatementStep::status) spec.wire.flags |= WIRE_ENDS_SPAN;
  if (!any_site.beam) return;
  const BeamSite& site = *any_site.beam;
  unsigned flags = site.stands_in ? WIRE_BEAM_STANDS_IN : 0;
  if (site.port_in_data) flags |= WIRE_BEAM_DATA_HAS_PORT;
  if (std::ranges::count(spec.wire.args, WIRE_BEAM_DRIVER_ENTRY, &wire_arg::base) != 0) {
    flags |= WIRE_BEAM_NEEDS_ENTRY;
  }
  if (site.io == BeamSite::IoRole::context) flags |= WIRE_BEAM_IO_CONTEXT;
  if (site.io == BeamSite::IoRole::call) flags |= WIRE_BEAM_IO_CALL;
  if (site.io == BeamSite::IoRole::result) flags |= WIRE_BEAM_IO_RESULT;
  spec.wire.flags |= WIRE_IN_BEAM;
  spec.wire.beam = {static_cast<__u8>(site.subject), static_cast<__u8>(flags), site.slot_in_entry,
                    site.port_in_data.value_or(0), site.past_start};
}

wire_beam_layout encode_beam_layout(const BeamVm& vm) {
  const BeamLayout layout = vm.layout.value_or(BeamLayout());
  return {.process_table = layout.process_table,
          .port_table = layout.port_table,
          .owner = layout.owner,
          .caller = layout.caller,
          .name = layout.name,
          .driver = layout.driver,
          .data = layout.data,
          .state = layout.state,
          .entry_in_driver = layout.entry_in_driver,
          .mask_in_table = layout.mask_in_table,
          .id_bits = layout.id_bits,
          .pid_number_bits = layout.pid_number_bits,
          .flags = static_cast<__u8>((vm.has_markers ? WIRE_BEAM_HAS_MARKERS : 0) |
                                     (vm.layout ? WIRE_BEAM_IS_KNOWN : 0))};
}

void encode_shortcuts(Spec& spec) {
  spec.wire.is_plain = is_plain(spec.wire);
  spec.wire.gate = gate_of(spec);
}

}  // namespace proctap::hits
