// Time within a recording.
#pragma once

#include <cstdint>

#include "base/event_fields.h"

namespace proctap::report {

// Nanoseconds on a recording's one clock: CLOCK_BOOTTIME of the first boot in it. Other boots
// are lined up with that one by the time of day. It lies within kMaxNanoseconds of zero.
using Moment = std::int64_t;

}  // namespace proctap::report
