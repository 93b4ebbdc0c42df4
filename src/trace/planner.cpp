#include "trace/planner.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "trace/validate.h"

namespace proctap::trace {
namespace {

constexpr std::size_t kMostRemembered = 4096;  // names and paths, to explain a pattern with

constexpr Register kProgramCounter = 16;  // of x86-64, where alone a probe moves

// Some kernels turn a probe on that nop into a call, which costs less than a trap.
bool moves_to_long_nop(const Site& site) {
  return site.long_nop_follows && kernel::optimises_long_nops();
}

bool is_text(ArgType type) { return type == ArgType::str || type == ArgType::bytes; }

Decoding decoding_for(const Operand& operand, ArgType type) {
  const bool supported = operand.kind != Operand::Kind::unsupported;
  if (is_text(type)) return supported ? Decoding::text : Decoding::no_text;
  if (!supported || (type == ArgType::real && operand.size < sizeof(float)))
    return Decoding::no_number;
  if (type == ArgType::real && operand.size == sizeof(float)) return Decoding::single_float;
  return type == ArgType::boolean ? Decoding::boolean : Decoding::number;
}

// `shift` is how far the probe is beyond the site.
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
    if (operand.kind == Kind::memory || operand.index) flags |= WIRE_ARG_INDIRECT;
    if (is_text(parameter.type) && !parameter.length) flags |= WIRE_ARG_TERMINATED;
    if (operand.index_width == IndexWidth::unsigned32) flags |= WIRE_ARG_INDEX_U32;
    if (operand.index_width == IndexWidth::signed32) flags |= WIRE_ARG_INDEX_S32;
    if (parameter.type == ArgType::integer && operand.is_signed) flags |= WIRE_ARG_SIGNED;
  }
  arg.flags = static_cast<__u8>(flags);
  return arg;
}

void describe_arguments(Spec& spec, const Site& site, std::uint64_t shift) {
  const std::vector<Parameter>& parameters = spec.info->parameters;
  spec.wire.arg_count = static_cast<__u8>(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    Operand operand = site.operands[i];
    // Text is of no use without its length.
    if (const auto length = parameters[i].length;
        length && site.operands[*length].kind == Operand::Kind::unsupported) {
      operand = {};
    }
    spec.wire.args[i] = encode(operand, parameters[i], shift);
    spec.decodings[i] = decoding_for(operand, parameters[i].type);
  }
}

}  // namespace

Planner::Planner(const Options& options, catalog::Selection selection,
                 std::vector<Condition> conditions, MarkerTable& table, Emitter& emitter)
    : options_(options),
      selection_(std::move(selection)),
      conditions_(std::move(conditions)),
      table_(&table),
      emitter_(&emitter),
      matched_(options.markers.size()) {}

Result<Planner> Planner::create(const Options& options, MarkerTable& table, Emitter& emitter) {
  auto selection = catalog::Selection::create(options.markers, options.defs);
  PROCTAP_TRY(selection);
  auto conditions = parse_where(options.where);
  PROCTAP_TRY(conditions);
  return Planner(options, std::move(*selection), std::move(*conditions), table, emitter);
}

Plan Planner::plan(const CodeFile& file) {
  std::vector<const Site*> chosen;
  std::set<std::pair<std::string_view, std::string_view>> names;
  for (const Site& site : file.content.sites) {
    const std::vector<std::size_t> patterns = selection_.patterns_choosing(site);
    for (const std::size_t pattern : patterns) matched_[pattern] = true;
    if (patterns.empty()) continue;
    chosen.push_back(&site);
    names.emplace(site.provider, site.name);
  }
  if (!all_matched()) remember(file);

  Plan plan;
  for (const Site* site : chosen) {
    auto [signature, warning, exact_only] = selection_.signature_of(*site);
    if (warning) emitter_->warn(*warning);
    if (signature.span &&
        (!options_.spans || !names.contains({site->provider, signature.span->partner}))) {
      signature.span.reset();
    }
    const std::uint64_t shift = moves_to_long_nop(*site) ? 1 : 0;
    auto spec = specify(*site, signature, shift);
    if (!spec) {
      emitter_->warn(spec.error().within("some markers of " + file.origin.path + " are not armed"));
      continue;
    }
    plan.probes.push_back({site->offset + shift, site->semaphore_offset, (*spec)->id});
    plan.specs.push_back(std::move(*spec));
    if (site->semaphore_shadowed) plan.shadowed_semaphore = site->semaphore_offset;
  }
  return plan;
}

void Planner::remember(const CodeFile& file) {
  if (seen_paths_.size() < kMostRemembered) seen_paths_.insert(file.origin.path);
  for (const Site& site : file.content.sites) {
    if (seen_markers_.size() < kMostRemembered)
      seen_markers_.insert(site.provider + ':' + site.name);
  }
}

Result<std::shared_ptr<const Spec>> Planner::specify(const Site& site,
                                                     const catalog::Signature& signature,
                                                     std::uint64_t shift) {
  const auto marker = table_->marker_id(site.provider, site.name);
  PROCTAP_TRY(marker);
  Spec spec{.wire = {.marker = *marker, .key_arg = WIRE_NO_ARG, .by_arg = WIRE_NO_ARG},
            .info = table_->intern(
                {0, site.provider, site.name, signature.parameters, signature.message})};
  for (const Parameter& parameter : signature.parameters) argument_names_.insert(parameter.name);
  describe_arguments(spec, site, shift);
  add_conditions(spec);

  Series series{site.provider, site.name, false, *marker};
  if (const auto& role = signature.span) {
    series = {site.provider, role->name, true};
    spec.wire.flags |= static_cast<__u8>(role->is_start ? WIRE_STARTS_SPAN : WIRE_ENDS_SPAN);
    if (role->nests) spec.wire.flags |= WIRE_NESTS;
    spec.wire.key_arg = static_cast<__u8>(role->key.value_or(WIRE_NO_ARG));
    has_span_ = true;
  }
  if (!options_.by.empty()) {
    const auto position = catalog::position_of(signature.parameters, options_.by);
    if (position && signature.parameters[*position].type == ArgType::real) {
      mistake_ = usage_error("--by: " + options_.by + " is a float", "choose an integer or a text");
    } else if (position) {
      series.split_by = signature.parameters[*position].type;
    }
    spec.wire.by_arg =
        static_cast<__u8>(series.split_by ? *position : +WIRE_ARGS);  // the "other" row
  }
  if (options_.stats || series.is_span) spec.wire.series = table_->series_id(series);
  const auto is_plain = [](const wire_arg& arg) {
    return (arg.flags & (WIRE_ARG_TEXT | WIRE_ARG_INDIRECT)) == 0 && arg.right_shift == 0;
  };
  spec.wire.is_plain = spec.wire.flags == 0 && std::ranges::all_of(spec.wire.args, is_plain);
  return table_->intern(spec);
}

// A condition that cannot be evaluated does not hold.
void Planner::add_conditions(Spec& spec) {
  const MarkerInfo& info = *spec.info;
  for (const Condition& condition : conditions_) {
    const auto position = catalog::position_of(info.parameters, condition.argument);
    if (!position) continue;
    const std::string context = fmt::format("--where, for {}:{}", info.provider, info.name);
    const auto compiled = compile(condition, info.parameters[*position].type, options_.max_string);
    wire_condition& wire = spec.filter.conditions[spec.filter.count++];
    spec.wire.flags |= WIRE_HAS_FILTER;
    wire.arg = WIRE_NO_ARG;
    if (!compiled) {
      mistake_ = compiled.error().within(context);
    } else if (spec.decodings[*position] >= Decoding::no_number) {
      emitter_->warn({fmt::format("{}: a site cannot read {}, so its hits are filtered out",
                                  context, condition.argument),
                      "proctap list shows why"});
    } else {
      wire = *compiled;
      wire.arg = static_cast<__u8>(*position);
    }
  }
}

Result<> Planner::check_fit(bool final) const {
  if (mistake_) return *mistake_;
  if (std::ranges::count(matched_, true) == 0 || !(final || all_matched())) return {};
  const std::vector<std::string> known(argument_names_.begin(), argument_names_.end());
  for (const Condition& condition : conditions_) {
    if (!argument_names_.contains(condition.argument))
      return unknown_argument("--where", condition.argument, known);
  }
  if (!options_.by.empty() && !argument_names_.contains(options_.by))
    return unknown_argument("--by", options_.by, known);
  if (options_.spans && !has_span_) {
    emitter_->warn({"--spans: no two chosen markers make a pair, so they stay plain markers",
                    "choose both ends, as in -m 'query__*'"});
  }
  return {};
}

bool Planner::all_matched() const { return std::ranges::count(matched_, false) == 0; }

bool Planner::may_match_again() const {
  for (std::size_t pattern = 0; pattern < matched_.size(); ++pattern) {
    if (selection_.is_open_ended(pattern)) return true;
  }
  return false;
}

std::vector<std::pair<std::string_view, Error>> Planner::unmatched() const {
  const std::vector<std::string> markers(seen_markers_.begin(), seen_markers_.end());
  const std::vector<std::string> paths(seen_paths_.begin(), seen_paths_.end());
  std::vector<std::pair<std::string_view, Error>> result;
  for (std::size_t pattern = 0; pattern < matched_.size(); ++pattern) {
    if (matched_[pattern]) continue;
    result.emplace_back(options_.markers[pattern],
                        selection_.explain_unmatched(pattern, markers, paths));
  }
  return result;
}

}  // namespace proctap::trace
