// Joins the metrics of several jobs into one text.
#pragma once

#include <map>
#include <string>

namespace proctap::output {

// Each value is the text of Metrics::render, under the name of its job. A named job's samples get
// the label `job`, and each family is described once, with the samples of all jobs below it.
std::string joined_exposition(const std::map<std::string, std::string>& by_job);

}  // namespace proctap::output
