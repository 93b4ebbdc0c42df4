#include "output/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/identifier.h"
#include "base/value_text.h"

namespace proctap::output {
namespace {

constexpr std::size_t kMostLabels = 32;
constexpr std::size_t kLongestLabelText = 256;
constexpr std::array<std::string_view, 10> kOwnLabels{
    "collector", "job", "le", "name", "other", "outcome", "provider", "reason", "stage", "type"};

bool is_label_text(std::string_view text) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7F; };
  return !text.empty() && text.size() <= kLongestLabelText && valid_utf8(text) == text &&
         std::ranges::none_of(text, is_control);
}

std::string label_text_hint() {
  return fmt::format("give 1 to {} bytes of UTF-8 without control characters", kLongestLabelText);
}

}  // namespace

Result<> store_label(std::vector<Label>& labels, std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    return usage_error(fmt::format("'{}' has no '='", text), "give KEY=VALUE, as in env=prod");
  }
  const std::string name(text.substr(0, equals));
  const std::string_view value = text.substr(equals + 1);
  if (!is_identifier(name) || name.size() > kLongestLabelText) {
    return usage_error(fmt::format("'{}' cannot be a label's key", name),
                       "use letters, digits and _, and begin with a letter");
  }
  if (name.starts_with("__") || name.starts_with("key_") ||
      std::ranges::count(kOwnLabels, name) != 0) {
    return usage_error(fmt::format("the key {} is reserved for the metrics' own labels", name),
                       "choose another key");
  }
  if (!is_label_text(value)) {
    return usage_error(fmt::format("the value of {} is empty, too long or not plain text", name),
                       label_text_hint());
  }
  if (std::ranges::count(labels, name, &Label::name) != 0) {
    return usage_error(fmt::format("the key {} is given twice", name), "leave one out");
  }
  if (labels.size() == kMostLabels) {
    return usage_error(fmt::format("there are more than {} labels", kMostLabels), "leave some out");
  }
  labels.push_back({name, std::string(value)});
  return {};
}

Result<> store_host(std::string& host, std::string_view text) {
  if (!is_label_text(text)) {
    return usage_error("the host's name is empty, too long or not plain text", label_text_hint());
  }
  host = text;
  return {};
}

std::vector<NamedText> views_of(const std::vector<Label>& labels) {
  std::vector<NamedText> views;
  views.reserve(labels.size());
  for (const Label& label : labels) views.push_back({label.name, {label.value}});
  return views;
}

}  // namespace proctap::output
