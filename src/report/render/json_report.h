// `proctap report --json`, which is also what the HTML page is drawn from.
#pragma once

#include "report/model/findings.h"
#include "report/render/json_writer.h"

namespace proctap::report {

void write_json_report(const Findings& findings, JsonWriter& json);

// The members that describe a process and how it ended, into an object that is open.
void write_process_fields(const ProcessRecord& process, JsonWriter& json);

// A hit's arguments, into an object that is open.
void write_arguments(const std::vector<Argument>& arguments, JsonWriter& json);

}  // namespace proctap::report
