// A driver may call its own callbacks, and such a call is not the VM's. The VM's are all indirect.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "beam/image.h"

namespace proctap::beam {

// For each of `functions`: the direct calls, jumps and branches in the file that lead to it and can
// be probed, from the last to the first.
using Transfers = std::map<std::uint64_t, std::vector<functions::Instruction>>;
Transfers find_transfers(const Image& image, const std::set<std::uint64_t>& functions);

}  // namespace proctap::beam
