// This thread's capabilities.
#pragma once

#include <cstdint>
#include <optional>

namespace proctap {

bool has_capability(int capability);

// Keeps only the capabilities whose bits are in `kept`, and passes none on to an exec. Safe after
// fork. False, with errno set, on failure.
bool keep_capabilities(std::uint64_t kept);

// The user who got capabilities from the binary, and so may see only their own processes.
std::optional<std::uint32_t> restricted_user();

}  // namespace proctap
