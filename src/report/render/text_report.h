// `proctap report` for people.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "report/model/findings.h"

namespace proctap::report {

// Unless `full`, long tables are cut, and say how many rows they leave out. For the processes with
// one of `pids` it gives the commands that run them again.
std::string text_report(const Findings& findings, bool full,
                        std::span<const std::int32_t> pids = {});

}  // namespace proctap::report
