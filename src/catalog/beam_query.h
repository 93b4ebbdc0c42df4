// Which of the sites in Erlang VMs and their drivers the --marker options can choose.
#pragma once

#include <span>
#include <string>

#include "catalog/pattern.h"
#include "sites/beam.h"

namespace proctap::catalog {

// A pattern that cannot be parsed chooses none.
BeamQuery beam_query(std::span<const std::string> patterns);

// Only such a pattern chooses the `beam` markers, which repeat what others say at a higher cost.
inline bool names_beam(const Pattern& pattern) { return pattern.provider == kBeamProvider; }

}  // namespace proctap::catalog
