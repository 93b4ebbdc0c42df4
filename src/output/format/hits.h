// Hit counts under the names that readers see.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>

#include "output/format/scalars.h"
#include "proctap/event.h"

namespace proctap::output {

using MarkerName = std::pair<std::string, std::string>;  // provider and name, as valid UTF-8

inline void add_hits(MarkerHits& total, const MarkerHits& more) {
  total.fired += more.fired;
  total.written += more.written;
  total.filtered += more.filtered;
  total.lost += more.lost;
}

// Adds up rows that would read the same: neither JSON nor Prometheus allows a name twice.
inline std::map<MarkerName, MarkerHits> hits_by_name(std::span<const MarkerHits> rows) {
  std::map<MarkerName, MarkerHits> merged;
  for (const MarkerHits& row : rows) {
    add_hits(merged[{valid_utf8(row.provider), valid_utf8(row.name)}], row);
  }
  return merged;
}

}  // namespace proctap::output
