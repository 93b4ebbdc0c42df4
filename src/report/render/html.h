// `proctap export --to html`: one page that needs no network.
#pragma once

#include "report/read/recording.h"
#include "report/render/destination.h"

namespace proctap::report {

// The page holds every process, and as many markers and spans as fit a fixed budget.
Result<> export_html(const Source& source, Destination& out);

}  // namespace proctap::report
