// What an HTML page shows of one line of a recording.
//
// Each function returns a JSON array of alternating names and values. All are strings, since
// JavaScript would round a 64-bit integer. A name that starts with a space is a note about the
// line, and so cannot be that of an argument. The other values make up its label.
#pragma once

#include <string>
#include <string_view>

#include "proctap/event.h"
#include "report/model/gaps.h"
#include "report/model/runs.h"

namespace proctap::report {

std::string details_of(const event::Marker& marker, std::string_view job);
std::string details_of(const event::Span& span, std::string_view job);
std::string details_of(const event::Lost& lost);
std::string details_of(const event::Warning& warning);
std::string details_of(const event::Signal& signal);
std::string details_of(const event::ExecFailed& failure);
std::string details_of(const event::Dump& dump, std::string_view job);
std::string details_of(const GapRecord& gap);
std::string details_of(const Run& run, std::string_view began);

}  // namespace proctap::report
