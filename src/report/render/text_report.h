// `proctap report` for people.
#pragma once

#include <string>

#include "report/model/findings.h"

namespace proctap::report {

// Unless `full`, long tables are cut, and say how many rows they leave out.
std::string text_report(const Findings& findings, bool full);

}  // namespace proctap::report
