// Which functions of a file may call a function, or load a pointer. Decoding a whole VM would take
// a second. So its bytes are searched for what may be such a use, and only the functions that have
// one need to be decoded.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "beam/image.h"

namespace proctap::beam {

// For the start of a function: the targets that it may use. Only decoding tells whether it does.
using PossibleUses = std::map<std::uint64_t, std::set<std::uint64_t>>;

// A target is a function of the file, or a slot of its global offset table. Both can be reached
// through a stub.
PossibleUses find_possible_uses(const Image& image, const std::set<std::uint64_t>& targets);

// For each of `functions`: the direct calls, jumps and branches in the file that lead to it and can
// be probed, from the last to the first. A driver may call its own callbacks, and such a call is
// not the VM's. The VM's are all indirect.
using Transfers = std::map<std::uint64_t, std::vector<functions::Instruction>>;
Transfers find_transfers(const Image& image, const PossibleUses& uses,
                         const std::set<std::uint64_t>& functions);

}  // namespace proctap::beam
