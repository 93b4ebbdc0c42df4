// The mistakes that show on the running system, found before anything is traced.
#pragma once

#include <span>

#include "proctap/error.h"
#include "target/procfs.h"

namespace proctap::trace {

// /proc must number processes as we do.
Result<> check_procfs();

// Each must be a live user process that we may trace.
Result<> check_pids(std::span<const target::Pid> pids);

}  // namespace proctap::trace
