// The part of a report that is about PostgreSQL servers.
#pragma once

#include <string>

#include "report/model/findings.h"
#include "report/render/json_writer.h"

namespace proctap::report {

// Empty if the job tells of none.
std::string postgresql_text(const Findings& findings, const JobFindings& job, bool full);

// The member `postgresql`, into an object that is open.
void write_postgresql(const Findings& findings, JsonWriter& json);

}  // namespace proctap::report
