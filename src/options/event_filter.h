// The values of --events: the names of those types in kEventTypes that have a filter.
#pragma once

#include <string_view>

#include "proctap/error.h"
#include "proctap/options.h"

namespace proctap::options {

// The names, separated by spaces.
std::string_view event_choices();

// The sentence for --help, which lists the names.
std::string_view events_help();

void turn_off_events(EventFilter& filter);

// Turns on each type that the list in `text` names.
Result<> store_events(EventFilter& filter, std::string_view text);

}  // namespace proctap::options
