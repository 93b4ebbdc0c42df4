// A driver can fill in callbacks when it is loaded: in driver_init, or in a constructor, as C++
// does for a table with a value that is no constant. The file's table lacks those, so they get no
// probe. The VM copies the table as soon as driver_init returns, so no later change matters.
#pragma once

#include <span>

#include "beam/drivers.h"

namespace proctap::beam {

// The function by which a VM finds a driver.
inline constexpr std::string_view kDriverSymbol = "driver_init";

// It errs towards true: code that takes the address of a function may have another use for it.
bool may_set_callbacks(const Image& image, std::span<const Driver> drivers);

}  // namespace proctap::beam
