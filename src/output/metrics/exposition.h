// Joins the metrics of several jobs into one text.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace proctap::output {

// As in `name="value"`, with the value escaped.
std::string label_text(std::string_view name, std::string_view value);

// Gives each sample of `text` these labels first. They are spelled as in `a="1",b="2"`.
std::string with_labels(std::string text, std::string_view labels);

// Each value is the text of Metrics::render, under the name of its job. A named job's samples get
// the label `job`, and each family is described once, with the samples of all jobs below it.
std::string joined_exposition(const std::map<std::string, std::string>& by_job);

}  // namespace proctap::output
