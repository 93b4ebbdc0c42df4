// `proctap export --to perfetto`: the Chrome trace event format.
#pragma once

#include "report/read/recording.h"
#include "report/render/destination.h"

namespace proctap::report {

// Writes every marker and span as it is read, and the processes at the end.
Result<> export_perfetto(const Source& source, Destination& out);

}  // namespace proctap::report
