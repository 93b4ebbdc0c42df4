// What proctap knows of PostgreSQL beyond the signatures of its markers.
#pragma once

#include <span>
#include <string>

#include "proctap/marker.h"
#include "sites/source.h"

namespace proctap::catalog {

// Gives a file that has PostgreSQL's markers the sites of postgresql:statement too. Each has one
// operand, which is the statement's text or else NULL.
SiteSource with_statements(SiteSource source);

// Whether one of the patterns, as given to --marker, can choose that span.
bool chooses_statements(std::span<const std::string> patterns);

// Whether --mask-literals applies to this parameter of the site.
bool holds_sql(const Site& site, const Parameter& parameter);

}  // namespace proctap::catalog
