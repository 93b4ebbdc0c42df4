#include "output/metrics/exposition.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/joined.h"
#include "base/text.h"

namespace proctap::output {
namespace {

struct JoinedFamily {
  std::string_view help;
  std::string text;
};

void append_sample(std::string& text, std::string_view sample, std::string_view labels) {
  const std::size_t name_end = labels.empty() ? sample.size() : sample.find_first_of("{ ");
  text += sample.substr(0, name_end);
  if (!labels.empty()) {
    const bool has_labels = sample[name_end] == '{';
    text.append("{").append(labels).append(has_labels ? "," : "}");
    text += sample.substr(name_end + (has_labels ? 1 : 0));
  }
  text += '\n';
}

std::string leading_labels(std::string_view collector, std::string_view job,
                           const std::vector<Label>& given) {
  std::vector<std::string> texts;
  if (!collector.empty()) texts.push_back(label_text("collector", collector));
  if (!job.empty()) texts.push_back(label_text("job", job));
  for (const Label& label : given) texts.push_back(label_text(label.name, label.value));
  return joined(texts, ",");
}

}  // namespace

std::string label_text(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : value) {
    if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text += '"';
}

std::string joined_exposition(const ExpositionParts& parts, std::string_view collector) {
  std::vector<JoinedFamily> families;
  for (const auto& [job, part] : parts) {
    const std::string labels = leading_labels(collector, job, part.labels);
    auto family = families.end();
    bool is_new = false;
    for (const std::string_view line : split(part.text, '\n')) {
      if (line.starts_with("# HELP")) {
        family = std::ranges::find(families, line, &JoinedFamily::help);
        is_new = family == families.end();
        if (is_new) family = families.insert(family, {line, {}});
      }
      if (line.starts_with('#')) {
        if (is_new) family->text.append(line).push_back('\n');
      } else if (!line.empty()) {
        append_sample(family->text, line, labels);
      }
    }
  }
  std::string all;
  for (const JoinedFamily& family : families) all += family.text;
  return all;
}

}  // namespace proctap::output
