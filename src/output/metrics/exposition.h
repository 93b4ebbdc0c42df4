// Joins the metrics of several jobs into one text, and labels them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "output/labels.h"

namespace proctap::output {

// As in `name="value"`, with the value escaped.
std::string label_text(std::string_view name, std::string_view value);

struct ExpositionPart {
  std::string text;  // of Metrics::render
  std::vector<Label> labels{};

  bool operator==(const ExpositionPart&) const = default;
};
using ExpositionParts = std::map<std::string, ExpositionPart>;  // by the name of their job

// Each sample gets these labels first: `collector` and `job`, unless they are empty, and those of
// its part. Each family is described once, with the samples of all jobs below it.
std::string joined_exposition(const ExpositionParts& parts, std::string_view collector);

}  // namespace proctap::output
