#include "cli/recorded_markers.h"

#include <algorithm>

#include "catalog/catalog.h"

namespace proctap::cli {
namespace {

void copy_value_names(const catalog::Signature& from, MarkerInfo& info) {
  for (Parameter& parameter : info.parameters) {
    const auto position = catalog::position_of(from.parameters, parameter.name);
    if (position && parameter.names.empty()) parameter.names = from.parameters[*position].names;
  }
}

// A recording has neither a marker's message nor the names of its values. A built-in catalog has.
void add_catalog_words(MarkerInfo& info) {
  if (!catalog::is_builtin_provider(info.provider)) return;
  const auto& definitions = catalog::builtin_definitions(info.provider);
  for (const catalog::Definition* definition : catalog::find_definitions(definitions, info.name)) {
    const catalog::Signature& signature = definition->signature;
    if (std::ranges::is_permutation(signature.parameters, info.parameters, {}, &Parameter::name,
                                    &Parameter::name)) {
      info.message = signature.message;
      copy_value_names(signature, info);
      return;
    }
  }
  for (const catalog::Definition& definition : definitions) {
    const auto& span = definition.signature.span;
    if (span && span->name == info.name) copy_value_names(definition.signature, info);
  }
}

}  // namespace

void RecordedMarkers::describe(Event& event) {
  if (auto* const marker = std::get_if<event::Marker>(&event.body)) describe(*marker);
  if (auto* const span = std::get_if<event::Span>(&event.body)) describe(span->marker);
}

void RecordedMarkers::describe(event::Marker& hit) {
  const auto [known, is_new] = markers_.try_emplace(hit.info->id, *hit.info);
  if (is_new) {
    known->second.id = static_cast<std::uint32_t>(markers_.size() - 1);
    if (with_words_) add_catalog_words(known->second);
  }
  hit.info = &known->second;
}

bool RecordedMarkers::clear_if_full() {
  if (markers_.size() < kMostMarkers) return false;
  markers_.clear();
  return true;
}

}  // namespace proctap::cli
