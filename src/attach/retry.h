// When to try again what has failed.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace proctap::attach {

// Soon after a first failure, and ever more rarely if that lasts.
inline std::uint64_t next_try(std::uint64_t first_try_ns, std::uint64_t now) {
  return now + std::clamp((now - first_try_ns) / 4, 20 * kMillisecond, 5 * kSecond);
}

}  // namespace proctap::attach
