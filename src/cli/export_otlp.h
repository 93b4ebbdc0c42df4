// `proctap export --to otlp`. It joins the reader of recordings to the formatter of live output.
#pragma once

#include "proctap/error.h"
#include "report/read/recording.h"
#include "report/render/destination.h"

namespace proctap::cli {

// What the recording lacks is told on standard error.
Result<> export_otlp(const report::Source& source, report::Destination& out);

}  // namespace proctap::cli
