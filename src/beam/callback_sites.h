// The sites in the callbacks of a file's drivers: stand-ins for the markers that a VM fires before
// each callback, and the two ends of beam:callback.
#pragma once

#include <span>
#include <string>

#include "beam/drivers.h"
#include "beam/uses.h"
#include "proctap/error.h"
#include "sites/site.h"

namespace proctap::beam {

// A site that each call of `callback` passes once, with the BeamRegisters that its kind can have.
// It has no name and no operands yet.
Result<Site> entry_site(const Image& image, const Callback& callback);

// `uses` must have been searched for the callbacks. One that cannot be probed is among the skipped
// sites. Warnings start with `path`.
void add_callback_sites(const Image& image, std::span<const Callback> callbacks,
                        const PossibleUses& uses, const BeamQuery& query, const std::string& path,
                        FileSites& file);

}  // namespace proctap::beam
