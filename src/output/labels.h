// --label and --host.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proctap/error.h"
#include "proctap/event.h"

namespace proctap::output {

struct Label {
  std::string name, value;

  bool operator==(const Label&) const = default;
};

// `text` is KEY=VALUE.
Result<> store_label(std::vector<Label>& labels, std::string_view text);
Result<> store_host(std::string& host, std::string_view text);

std::vector<NamedText> views_of(const std::vector<Label>& labels);

}  // namespace proctap::output
