#include "attach/planner.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "catalog/function_pattern.h"
#include "catalog/postgresql.h"
#include "hits/row_keys.h"
#include "process/rules.h"

namespace proctap::attach {
namespace {

using hits::Spec;

constexpr std::size_t kMostNamesKept = 4096;  // names and paths, to explain a pattern with

// Each link costs a descriptor, and the kernel a walk over all the processes that map the file.
constexpr std::size_t kMostPidsWithOwnLinks = 32;

void add_flaw(Plan& plan, GapReason reason, Error why) {
  if (std::ranges::count(plan.flaws, reason, &Plan::Flaw::reason) == 0) {
    plan.flaws.push_back({reason, std::move(why)});
  }
}

std::optional<hits::SpanEnd> span_end_of(const Site& site, const catalog::Signature& signature) {
  if (!signature.span) return {};
  return hits::SpanEnd{site.provider + ':' + signature.span->name, signature.span->is_start};
}

Error flaw_of(const Site& site) {
  return {fmt::format("{}:{}: {}", site.provider, site.name, site.flaw)};
}

}  // namespace

Result<Choice> Choice::parse(const Options& options) {
  auto selection = catalog::Selection::create(options.markers, options.defs);
  PROCTAP_TRY(selection);
  auto expression = where::parse(options.where);
  PROCTAP_TRY(expression);
  auto functions = catalog::parse_function_query(options);
  PROCTAP_TRY(functions);
  return Choice{options, std::move(*selection), std::move(*expression), std::move(*functions)};
}

Planner::Planner(Choice choice, const kernel::Links& links, hits::MarkerTable& table,
                 emit::Emitter& emitter)
    : options_(std::move(choice.options)),
      selection_(std::move(choice.selection)),
      filters_(std::move(choice.expression), options_.max_string,
               [&emitter](const Error& warning) { emitter.warn(warning); }),
      query_(std::move(choice.functions)),
      search_(query_),
      links_(&links),
      table_(&table),
      emitter_(&emitter),
      matched_(options_.markers.size()) {}

Scope Planner::usual_scope() const {
  if (options_.scope == ScopeChoice::process) return Scope::process;
  if (options_.scope == ScopeChoice::file) return Scope::file;
  const bool are_few = process::has_fixed_targets(options_) &&
                       options_.selectors.pids.size() <= kMostPidsWithOwnLinks;
  return are_few ? Scope::process : Scope::file;
}

bool Planner::chooses(const Site& site) const {
  return site.function ? search_.chooses(site) : !selection_.patterns_choosing(site).empty();
}

catalog::SiteSignature Planner::signature_of(const Site& site) const {
  catalog::SiteSignature meaning{.operands = site.operands};
  if (site.function) {
    meaning.signature.parameters = site.function->parameters;
  } else if (!site.is_hidden()) {
    meaning = selection_.signature_of(site);
  }
  if (site.is_in_own_span()) {
    const bool is_start = site.step() == nullptr || site.step()->kind == CallStep::Kind::entry;
    meaning.signature.span = {.name = site.name, .is_start = is_start, .nests = false};
  }
  return meaning;
}

Plan Planner::plan(const CodeFile& file) {
  std::vector<const Site*> chosen;
  std::set<std::pair<std::string_view, std::string_view>> names;
  for (const Site& site : file.content.sites) {
    if (site.function) {
      if (chooses(site)) chosen.push_back(&site);
      continue;
    }
    const std::vector<std::size_t> patterns = selection_.patterns_choosing(site);
    for (const std::size_t pattern : patterns) matched_[pattern] = true;
    if (patterns.empty()) continue;
    chosen.push_back(&site);
    names.emplace(site.provider, site.name);
  }
  remember(file);

  Plan plan{usual_scope(), options_.scope == ScopeChoice::process};
  plan.has_stand_ins = std::ranges::any_of(chosen, &Site::stands_in);
  bool all_stand_in = std::ranges::all_of(chosen, &Site::stands_in);
  for (const Site& site : file.content.skipped) {
    if (!chooses(site)) continue;
    note_skipped(file, site, plan);
    all_stand_in &= site.stands_in();
  }
  plan.has_only_stand_ins = all_stand_in && !(chosen.empty() && plan.flaws.empty());
  if (const auto added = table_->add_file(file.content, file.stamp.inode); !added) {
    add_flaw(plan, GapReason::limit, added.error());
  }
  if (const auto& host = file.content.plugin_host) note_plugin_host(file, *host, plan);
  if (!filters_.empty()) note_span_ends(chosen);
  for (const Site* site : chosen) {
    catalog::SiteSignature meaning = signature_of(*site);
    if (meaning.warning) emitter_->warn(*meaning.warning);
    if (auto& span = meaning.signature.span;
        span && !site->is_in_own_span() &&
        (!options_.spans || !names.contains({site->provider, span->partner}))) {
      span.reset();
    }
    // Every process on the machine may call a library's function.
    if (site->function && file.content.is_library && options_.scope != ScopeChoice::file) {
      plan.scope = Scope::process;
      plan.spares_others = true;
    }
    const std::uint64_t shift = site->long_nop_follows && links_->optimises_long_nops() ? 1 : 0;
    auto spec = specify(*site, meaning, shift);
    if (!spec) {
      add_flaw(plan, GapReason::limit,
               spec.error().within("some markers of " + file.origin.path + " are not armed"));
      continue;
    }
    plan.probes.push_back({site->offset + shift, site->semaphore_offset, (*spec)->id});
    if (!site->flaw.empty()) add_flaw(plan, GapReason::semaphore, flaw_of(*site));
    plan.specs.push_back(std::move(*spec));
    if (site->semaphore_shadowed) {
      plan.shadowed_semaphore = site->semaphore_offset;
      plan.scope = Scope::process;
    }
  }
  filters_.warn_of_unfiltered();
  return plan;
}

void Planner::note_span_ends(std::span<const Site* const> chosen) {
  for (const Site* site : chosen) {
    const catalog::Signature signature = signature_of(*site).signature;
    if (const auto end = span_end_of(*site, signature))
      filters_.note_end(*end, signature.parameters);
  }
}

void Planner::note_skipped(const CodeFile& file, const Site& site, Plan& plan) {
  add_flaw(plan, GapReason::refused, flaw_of(site));
  if (site.remedy == nullptr) return;
  for (const std::size_t pattern : selection_.patterns_choosing(site)) {
    refusals_.try_emplace(pattern,
                          Error{fmt::format("{}: {}", file.origin.path, site.flaw), site.remedy});
  }
}

void Planner::note_plugin_host(const CodeFile& file, const PluginHost& host, const Plan& plan) {
  awaits_plugins_ |= host.plugins_have_sites;
  if (!plan.has_stand_ins) return;
  // A pattern that matches only in part would otherwise look like a quiet program.
  const Site unserved{host.unserved_provider, host.unserved_name};
  for (std::size_t pattern = 0; pattern < matched_.size(); ++pattern) {
    if (!matched_[pattern] || !selection_.pattern_fits(pattern, unserved)) continue;
    emitter_->warn({fmt::format("{} has no markers, so '{}' chooses only {}", file.origin.path,
                                options_.markers[pattern], host.served),
                    host.remedy});
  }
}

void Planner::remember(const CodeFile& file) {
  if (file.content.excess) mistake_ = file.content.excess;
  search_.look_at(file.origin.path, file.content);
  if (all_matched()) return;
  if (seen_paths_.size() < kMostNamesKept) seen_paths_.insert(file.origin.path);
  for (const Site& site : file.content.sites) {
    if (!site.function && seen_markers_.size() < kMostNamesKept)
      seen_markers_.insert(site.provider + ':' + site.name);
  }
}

Result<std::shared_ptr<const Spec>> Planner::specify(const Site& site,
                                                     const catalog::SiteSignature& meaning,
                                                     std::uint64_t shift) {
  const catalog::Signature& signature = meaning.signature;
  const auto marker = table_->marker_id(site.provider, site.name);
  PROCTAP_TRY(marker);
  Spec spec{
      .wire = {.marker = *marker},
      .info = table_->intern({0, site.provider, site.name, signature.parameters, signature.message,
                              site.function ? site.function->module : ""})};
  for (const Parameter& parameter : signature.parameters) argument_names_.insert(parameter.name);
  for (std::size_t i = 0; options_.mask_literals && i < signature.parameters.size(); ++i) {
    spec.masked[i] = catalog::holds_sql(site, signature.parameters[i]);
  }
  has_masked_ |= spec.masked.any();
  hits::encode_arguments(spec, meaning.operands, shift);
  const CallStep* step = site.step();
  if (step != nullptr) hits::encode_call_step(spec, *step);
  hits::encode_source(spec, site);

  hits::Series series{site.provider, site.name, false, *marker};
  if (const auto& role = signature.span) {
    series = {site.provider, role->name, true};
    hits::encode_span_role(spec, *role);
    has_span_ = true;
  }
  // A pass is never counted, and so needs no series.
  const bool is_pass = step != nullptr && step->kind >= CallStep::Kind::pass;
  if (!is_pass && !(site.beam && site.beam->is_hidden)) {
    for (const Result<>& added : {filters_.add_to(spec, span_end_of(site, signature)),
                                  hits::add_row_values(spec, series, options_)}) {
      if (!added) mistake_ = added.error();
    }
  }
  if ((options_.stats && !is_pass) || series.is_span) spec.wire.series = table_->series_id(series);
  hits::encode_shortcuts(spec);
  return table_->intern(spec);
}

Result<> Planner::check_fit(bool final) const {
  if (mistake_) return *mistake_;
  const bool any_matched = std::ranges::count(matched_, true) != 0 || search_.has_matched_any();
  if (!any_matched || !(final || all_matched())) return {};
  const std::vector<std::string> known(argument_names_.begin(), argument_names_.end());
  PROCTAP_TRY(filters_.check_names(known));
  PROCTAP_TRY(hits::check_row_names(options_, known, [this](const std::string& name) {
    return !argument_names_.contains(name);
  }));
  if (options_.mask_literals && !has_masked_) {
    emitter_->warn({"--mask-literals: no chosen marker or function has SQL, so nothing is masked",
                    "name the text argument that holds it query or sql"});
  }
  if (options_.spans && !has_span_ && !matched_.empty()) {
    emitter_->warn({"--spans: no two chosen markers make a pair, so they stay plain markers",
                    "choose both ends, as in -m 'query__*'"});
  }
  return {};
}

bool Planner::all_matched() const {
  return std::ranges::count(matched_, false) == 0 && search_.has_matched_all();
}

bool Planner::may_match_again() const {
  for (std::size_t pattern = 0; pattern < matched_.size(); ++pattern) {
    if (selection_.is_open_ended(pattern)) return true;
  }
  return awaits_plugins_ || search_.is_open_ended();
}

std::vector<std::pair<std::string_view, Error>> Planner::unmatched() const {
  const std::vector<std::string> markers(seen_markers_.begin(), seen_markers_.end());
  const std::vector<std::string> paths(seen_paths_.begin(), seen_paths_.end());
  std::vector<std::pair<std::string_view, Error>> result = search_.unmatched();
  for (std::size_t pattern = 0; pattern < matched_.size(); ++pattern) {
    if (matched_[pattern]) continue;
    const auto refusal = refusals_.find(pattern);
    result.emplace_back(options_.markers[pattern],
                        refusal != refusals_.end()
                            ? refusal->second
                            : selection_.explain_unmatched(pattern, markers, paths));
  }
  return result;
}

}  // namespace proctap::attach
