// The rows of the options that only the program has. Those of the library are in options/tracing.h.
#pragma once

#include "cli/request.h"
#include "options/row.h"

namespace proctap::cli {

// output.cpp
options::Rows<output::Settings> output_rows();

// recordings.cpp
options::Rows<InputRequest> input_rows();
options::Rows<ShowRequest> show_rows();
options::Rows<ReportRequest> report_rows();
options::Rows<ExportRequest> export_rows();

// commands.cpp
options::Rows<Request> config_rows();  // those that a configuration file cannot hold
options::Rows<Request> reload_rows();
options::Rows<Request> list_rows();
options::Rows<Request> doctor_rows();

inline constexpr options::Usage kJsonUsage{.name = "json", .help = "write JSON, not text"};

}  // namespace proctap::cli
