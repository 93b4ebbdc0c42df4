// The parts that text_report.cpp puts together. Each is empty or starts with a blank line.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "report/model/findings.h"

namespace proctap::report {

// deaths_text.cpp
std::string deaths_text(const Findings& findings, bool full);
std::string reruns_text(const Findings& findings, std::span<const std::int32_t> pids);

// process_text.cpp: the tree, failures, signals, and where the time went.
std::string process_text(const Findings& findings, bool full);

// hits_text.cpp: markers, spans and statistics.
std::string hits_text(const Findings& findings, const JobFindings& job, bool full);

}  // namespace proctap::report
