#include "options/event_filter.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <vector>

#include "base/errors.h"
#include "options/values.h"
#include "proctap/event.h"

namespace proctap::options {
namespace {

// In the order of EventFilter's members, which is the order that users are shown.
std::vector<EventType> filtered_types() {
  std::vector<EventType> types;
  std::ranges::copy_if(kEventTypes, std::back_inserter(types),
                       [](const EventType& type) { return type.filter != nullptr; });
  const EventFilter sample;
  std::ranges::stable_sort(types, {},
                           [&](const EventType& type) { return &(sample.*type.filter); });
  return types;
}

std::string joined_names(std::string_view separator, std::string_view last_separator) {
  const std::vector<EventType> types = filtered_types();
  std::string names;
  for (const EventType& type : types) {
    if (!names.empty()) names += &type == &types.back() ? last_separator : separator;
    names += type.name;
  }
  return names;
}

}  // namespace

std::string_view event_choices() {
  static const std::string kChoices = joined_names(" ", " ");
  return kChoices;
}

std::string_view events_help() {
  static const std::string kHelp =
      "write only these of " + joined_names(", ", " and ") + "; the other types always appear";
  return kHelp;
}

void turn_off_events(EventFilter& filter) {
  for (const EventType& type : filtered_types()) filter.*type.filter = false;
}

Result<> store_events(EventFilter& filter, std::string_view text) {
  const std::vector<EventType> types = filtered_types();
  const auto items = items_of(text);
  PROCTAP_TRY(items);
  for (const std::string_view item : *items) {
    const auto position = position_among(item, event_choices());
    PROCTAP_TRY(position);
    filter.*types.at(*position).filter = true;
  }
  return {};
}

}  // namespace proctap::options
