// The markers of one file, each with its sites, as `proctap list` shows them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "catalog/selection.h"
#include "sites/site.h"

namespace proctap::catalog {

inline constexpr std::size_t kWidestNameColumn = 48;

struct ListedMarker {
  SiteSignature meaning;
  std::vector<Site> sites{};  // at least one; all have the same provider, name and parameters
};

struct Listing {
  std::string path;
  std::optional<std::int32_t> pid;  // the process that has the file mapped
  std::string build_id;
  std::vector<ListedMarker> markers;
};

// Sorted by provider and name. A span's end is kept as that only if its partner is among `sites`.
std::vector<ListedMarker> group_sites(std::vector<Site> sites, const Selection& selection);

// For people.
std::string format_table(const Listing& listing);

// One line for each marker.
std::string format_json(const Listing& listing);

}  // namespace proctap::catalog
