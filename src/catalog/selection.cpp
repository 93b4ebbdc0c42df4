#include "catalog/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/joined.h"
#include "base/text.h"
#include "catalog/beam_query.h"
#include "catalog/catalog.h"
#include "catalog/marker_arguments.h"
#include "catalog/pattern.h"
#include "catalog/unmatched.h"

namespace proctap::catalog {
namespace {

using Definitions = std::vector<const Definition*>;

struct MarkerName {
  explicit MarkerName(const Site& site)
      : provider(canonical_name(site.provider)),
        name(canonical_name(site.name)),
        is_beam(site.beam && provider == kBeamProvider) {}
  std::string provider;
  std::string name;
  bool is_beam;
};

// Gives the same result for two spellings that differ only in case and punctuation.
std::string bare_letters(std::string_view name) {
  std::string letters;
  for (const char letter : name) {
    if (letter == ':' || (is_word_letter(letter) && letter != '_')) {
      letters += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
  }
  return letters;
}

bool matches(const Pattern& pattern, const MarkerName& marker) {
  if (marker.is_beam && !names_beam(pattern)) return false;
  return pattern.allows_provider(marker.provider) && pattern.allows_name(marker.name);
}

// Two globs are told apart only by what precedes their first wildcard.
bool may_overlap(const Pattern& pattern, const std::string& defined) {
  if (!is_glob(defined)) return pattern.allows_name(defined);
  if (!is_glob(pattern.name)) return glob_matches(defined, pattern.name);
  const std::size_t fixed =
      std::min(defined.find_first_of("*?["), pattern.name.find_first_of("*?["));
  return defined.compare(0, fixed, pattern.name, 0, fixed) == 0;
}

bool needs_exact_name(const Definitions& definitions) {
  return std::any_of(definitions.begin(), definitions.end(),
                     [](const Definition* each) { return each->exact_only; });
}

ArgType type_of(const Operand& operand) {
  if (operand.is_float) return ArgType::real;
  if (operand.is_wide()) return ArgType::bytes;
  return operand.is_signed ? ArgType::integer : ArgType::unsigned_integer;
}

void name_the_rest(std::vector<Parameter>& parameters, const MarkerArguments& arguments) {
  for (std::size_t i = 0; i < arguments.positions.size(); ++i) {
    if (arguments.positions[i] != parameters.size()) continue;
    parameters.push_back({next_parameter_name(parameters, fmt::format("arg{}", i + 1)),
                          type_of(arguments.operands[parameters.size()])});
  }
}

Error misfit(const Site& site, std::string_view count, std::string_view source) {
  const std::size_t operands = site.operands.size();
  return {fmt::format("{}:{} has {} argument{}, but {} has {}, so the names are arg1 and so on",
                      site.provider, site.name, operands, operands == 1 ? "" : "s", source, count),
          "give a signature that fits this build, with -m 'NAME(ARG:TYPE, ...)' or --defs"};
}

std::optional<SpanRole> role_by_suffix(std::string_view name) {
  constexpr std::array<std::array<std::string_view, 2>, 3> kPairs{
      {{"__start", "__done"}, {"__begin", "__end"}, {"__entry", "__return"}}};
  for (const auto& [start, done] : kPairs) {
    const bool is_start = name.ends_with(start);
    if (!is_start && !name.ends_with(done)) continue;
    const std::string stem(name.substr(0, name.size() - (is_start ? start : done).size()));
    if (!stem.empty()) return SpanRole{stem, stem + std::string(is_start ? done : start), is_start};
  }
  return {};
}

// The first of one or more definitions that has as many parameters as the site has operands.
SiteSignature fit(const Definitions& definitions, const Site& site, std::string_view source) {
  for (const Definition* definition : definitions) {
    const Signature& declared = definition->signature;
    if (declared.parameters.size() != site.operands.size()) continue;
    Signature signature{declared.parameters, declared.message};
    for (std::size_t i = 0; i < site.operands.size(); ++i) {
      if (definition->typed_by_note[i]) signature.parameters[i].type = type_of(site.operands[i]);
    }
    return {std::move(signature)};
  }
  std::vector<std::string> counts;
  for (const Definition* each : definitions) {
    counts.push_back(std::to_string(each->signature.parameters.size()));
  }
  return {{}, misfit(site, joined(counts, " or "), source)};
}

SiteSignature fit(const std::vector<Argument>& typed, const Site& site) {
  const auto plain = static_cast<std::size_t>(
      std::ranges::count_if(typed, [](const Argument& each) { return !each.expression; }));
  if (plain > site.operands.size()) {
    return {{}, misfit(site, std::to_string(plain), "the signature given with its pattern")};
  }
  SiteSignature result;
  for (const Argument& each : typed) result.signature.parameters.push_back(each.parameter);
  return result;
}

// Adds the description and the span, which apply even if the command line names the arguments.
void describe(Signature& signature, const Definitions& definitions, const Site& site,
              const MarkerArguments& arguments) {
  for (const Definition* definition : definitions) {
    const Signature& declared = definition->signature;
    if (definition->is_alternative && declared.parameters.size() != site.operands.size()) continue;
    if (signature.description.empty()) signature.description = declared.description;
    if (!signature.span) signature.span = declared.span;
  }
  if (!signature.span) signature.span = role_by_suffix(site.name);
  if (!signature.span) return;
  // A span whose key the site lacks is dropped, since pairing by thread would give wrong spans.
  for (std::size_t& key : signature.span->key) {
    if (key >= arguments.positions.size() || !arguments.positions[key])
      return signature.span.reset();
    key = *arguments.positions[key];
  }
}

// The key of a span that was defined alone names arguments as the events do.
void apply_lone_span(SiteSignature& result, const Definition& definition, const Site& site) {
  std::optional<SpanRole>& span = result.signature.span = definition.signature.span;
  for (const std::string& name : definition.key_names) {
    const auto position = position_of(result.signature.parameters, name);
    if (!position) {
      result.warning = {fmt::format("{}:{} has no argument {}, so it is no end of the span {}",
                                    site.provider, site.name, name, span->name),
                        "give it a signature with that name, or write the key as arg1 and so on"};
      return span.reset();
    }
    span->key.push_back(*position);
  }
}

// For a site that has no signature.
std::optional<Error> suggest_shipped(const MarkerName& marker) {
  if (find_definitions(shipped_definitions(marker.provider), marker.name).empty()) return {};
  return Error{
      fmt::format("the markers of {} have no signatures, so their strings show as numbers",
                  marker.provider),
      fmt::format(
          "add --defs {}{}", marker.provider,
          marker.provider == "php" ? "; PHP needs USE_ZEND_DTRACE=1 in its environment" : "")};
}

}  // namespace

struct Selection::Data {
  std::vector<Pattern> patterns;
  Catalog defs;
  std::map<std::pair<std::string, std::string>, Definition> lone_spans;  // by provider and marker
  std::map<std::string, std::string> spellings;  // "provider:name" of defs, by its bare letters

  // For a site that has no definition: one from --defs whose name differs only in case and
  // punctuation.
  [[nodiscard]] std::optional<Error> misspelling_of(const Site& site) const {
    if (spellings.empty()) return {};
    const std::string title = site.provider + ":" + site.name;
    const auto found = spellings.find(bare_letters(title));
    if (found == spellings.end() || found->second == title) return {};
    return Error{fmt::format("{} has no signature, though --defs has {}", title, found->second),
                 "spell provider and name as `proctap list` shows them"};
  }

  [[nodiscard]] const std::vector<Definition>& given(const std::string& provider) const {
    static const std::vector<Definition> none;
    const auto found = defs.find(provider);
    return found == defs.end() ? none : found->second;
  }

  // Those from --defs first.
  [[nodiscard]] Definitions definitions_of(const MarkerName& marker) const {
    Definitions all = find_definitions(given(marker.provider), marker.name);
    const Definitions builtin = find_definitions(builtin_definitions(marker.provider), marker.name);
    all.insert(all.end(), builtin.begin(), builtin.end());
    return all;
  }

  // An exact name wins over a glob, and then the first given.
  [[nodiscard]] const std::vector<Argument>* typed_for(const MarkerName& marker) const {
    const std::vector<Argument>* typed = nullptr;
    for (const Pattern& pattern : patterns) {
      if (!pattern.arguments || !matches(pattern, marker)) continue;
      if (!is_glob(pattern.name)) return &*pattern.arguments;
      if (typed == nullptr) typed = &*pattern.arguments;
    }
    return typed;
  }

  // Returns false if `pattern` can choose a marker that has no known signature.
  bool collect_names(const Pattern& pattern, std::set<std::string>& names) const {
    if (pattern.arguments) {
      for (const Argument& each : *pattern.arguments) names.insert(each.parameter.name);
      return true;
    }
    if (is_glob(pattern.name) && !is_builtin_provider(pattern.provider)) return false;
    bool known = false;
    for (const auto* source : {&given(pattern.provider), &builtin_definitions(pattern.provider)}) {
      for (const Definition& each : *source) {
        if (!may_overlap(pattern, each.name)) continue;
        known = true;
        for (const Parameter& parameter : each.signature.parameters) names.insert(parameter.name);
      }
    }
    return known;
  }
};

Result<Selection> Selection::create(std::span<const std::string> patterns,
                                    std::span<const std::string> defs) {
  auto data = std::make_shared<Data>();
  for (const std::string& text : patterns) {
    auto pattern = parse_pattern(text);
    PROCTAP_TRY(pattern);
    data->patterns.push_back(std::move(*pattern));
  }
  for (const std::string& path : defs) {
    auto catalog = read_catalog(path);
    PROCTAP_TRY(catalog);
    for (auto& [provider, definitions] : *catalog) {
      for (Definition& each : definitions) {
        const std::string title = provider + ":" + each.name;
        if (!each.is_glob) data->spellings.emplace(bare_letters(title), title);
        if (each.is_span_only) {
          data->lone_spans.try_emplace({provider, each.name}, each);
        } else {
          data->defs[provider].push_back(std::move(each));
        }
      }
    }
  }
  return Selection(std::move(data));
}

std::vector<std::size_t> Selection::patterns_choosing(const Site& site) const {
  const MarkerName marker(site);
  std::vector<std::size_t> choosing;
  for (std::size_t i = 0; i < data_->patterns.size(); ++i) {
    const Pattern& pattern = data_->patterns[i];
    if (!matches(pattern, marker)) continue;
    if (is_glob(pattern.name) && needs_exact_name(data_->definitions_of(marker))) continue;
    choosing.push_back(i);
  }
  return choosing;
}

bool Selection::pattern_fits(std::size_t pattern, const Site& site) const {
  return matches(data_->patterns.at(pattern), MarkerName(site));
}

SiteSignature Selection::signature_of(const Site& site) const {
  const MarkerName marker(site);
  const Definitions all = data_->definitions_of(marker);
  SiteSignature result;
  const std::vector<Argument>* typed = data_->typed_for(marker);
  if (typed != nullptr) {
    result = fit(*typed, site);
  } else if (const Definitions given = find_definitions(data_->given(marker.provider), marker.name);
             !given.empty()) {
    result = fit(given, site, "its signature from --defs");
  } else if (all.empty()) {
    result.warning = data_->misspelling_of(site);
    if (!result.warning && !site.operands.empty()) result.warning = suggest_shipped(marker);
  } else {
    result = fit(all, site, "its built-in signature");
  }
  const bool is_applied = typed != nullptr && !result.warning;
  MarkerArguments arguments =
      apply_arguments(is_applied ? std::span(*typed) : std::span<const Argument>(), site.operands,
                      is_applied && !all.empty() ? fit(all, site, "").signature.parameters
                                                 : std::vector<Parameter>());
  for (std::size_t i = 0; is_applied && i < typed->size(); ++i) {
    const Operand& operand = arguments.operands[i];
    if (!(*typed)[i].expression || operand.kind != Operand::Kind::unsupported) continue;
    result.warning = {fmt::format("{}:{}: {} is unsupported: {}", site.provider, site.name,
                                  (*typed)[i].parameter.name, operand.problem)};
  }
  name_the_rest(result.signature.parameters, arguments);
  describe(result.signature, all, site, arguments);
  if (const auto lone = data_->lone_spans.find({marker.provider, marker.name});
      lone != data_->lone_spans.end()) {
    apply_lone_span(result, lone->second, site);
  }
  result.operands = std::move(arguments.operands);
  result.exact_only = needs_exact_name(all);
  return result;
}

bool Selection::is_open_ended(std::size_t pattern) const {
  const Pattern& chosen = data_->patterns.at(pattern);
  return (is_glob(chosen.provider) || is_glob(chosen.name)) &&
         !is_builtin_provider(chosen.provider);
}

std::optional<std::vector<std::string>> Selection::known_parameter_names() const {
  std::set<std::string> names;
  for (const Pattern& pattern : data_->patterns) {
    if (!data_->collect_names(pattern, names)) return {};
  }
  return std::vector<std::string>(names.begin(), names.end());
}

Error Selection::explain_unmatched(std::size_t pattern, std::span<const std::string> seen,
                                   std::span<const std::string> paths) const {
  return explain_no_match(data_->patterns.at(pattern), seen, paths);
}

}  // namespace proctap::catalog
