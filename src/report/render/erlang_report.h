// The part of a report that is about Erlang VMs.
#pragma once

#include <string>

#include "report/model/findings.h"
#include "report/render/json_writer.h"

namespace proctap::report {

// Empty if the job tells of none.
std::string erlang_text(const JobFindings& job, std::size_t top, bool full);

// The member `erlang`, into an object that is open.
void write_erlang(const Findings& findings, JsonWriter& json);

}  // namespace proctap::report
