#include "catalog/beam_query.h"

#include <algorithm>

#include "catalog/catalog.h"

namespace proctap::catalog {

BeamQuery beam_query(std::span<const std::string> patterns) {
  BeamQuery query;
  for (const std::string& text : patterns) {
    const auto pattern = parse_pattern(text);
    if (!pattern) continue;
    const auto is_chosen = [&](const Definition& each) {
      return each.name.starts_with(kDriverMarkerPrefix) && pattern->allows_name(each.name);
    };
    query.drivers |= pattern->allows_provider(kErlangProvider) &&
                     std::ranges::any_of(builtin_definitions(kErlangProvider), is_chosen);
    query.callbacks |= names_beam(*pattern) && pattern->allows_name("callback");
    query.io |= names_beam(*pattern) && pattern->allows_name("io");
  }
  return query;
}

}  // namespace proctap::catalog
