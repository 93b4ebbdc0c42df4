// A driver may call its own callbacks, and such a call is not the VM's. The VM's are all indirect.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "beam/image.h"

namespace proctap::beam {

// Visits all that may be an instruction which leads to an address, or loads from one that is
// relative to itself. Most are not, so only decoding tells.
using UseVisitor = std::function<void(std::uint64_t from, std::uint64_t to)>;
void visit_possible_uses(const Image& image, const UseVisitor& visit);

// For each of `functions`: the direct calls, jumps and branches in the file that lead to it and can
// be probed, from the last to the first.
using Transfers = std::map<std::uint64_t, std::vector<functions::Instruction>>;
Transfers find_transfers(const Image& image, const std::set<std::uint64_t>& functions);

}  // namespace proctap::beam
