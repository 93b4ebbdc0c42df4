// `proctap report --json`, which is also what the HTML page is drawn from.
#pragma once

#include "report/model/findings.h"
#include "report/render/json_writer.h"

namespace proctap::report {

void write_json_report(const Findings& findings, JsonWriter& json);

// The members that describe a process and how it ended, into an object that is open.
void write_process_fields(const ProcessRecord& process, JsonWriter& json);

// The members `pid` and `proc_id`, into an object that is open.
JsonWriter& write_ids(const ProcessRecord& process, JsonWriter& json);

// Opens the object of a row on a line of its own, with the member `job` if that has a name.
JsonWriter& open_row(const JobFindings& job, JsonWriter& json);

// These two as events have them.
void write_stack(std::span<const Frame> stack, JsonWriter& json);
void write_sender(const std::optional<SenderRecord>& sender, JsonWriter& json);

// The members from `processes` to `signals`, into an object that is open.
void write_processes(const Findings& findings, JsonWriter& json);

// A hit's arguments, into an object that is open.
void write_arguments(const std::vector<Argument>& arguments, JsonWriter& json);

}  // namespace proctap::report
