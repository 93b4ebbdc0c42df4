// An option of a command: a row of options/row.h, bound to its part of the request.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/request.h"
#include "options/row.h"
#include "proctap/error.h"

namespace proctap::cli {

struct Option : options::Usage {
  // Stores one value. `is_first` says that the request has had none for this option yet.
  std::function<Result<>(Request& request, std::string_view text, bool is_first)> store;
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
};

// `part` gives the rows' settings within a request. It is a pointer to a member, or std::identity.
template <typename Settings, typename Part>
OptionGroup group_of(std::string_view title, const options::Rows<Settings>& rows, Part part) {
  OptionGroup group{title, {}};
  for (const options::Row<Settings>& row : rows) {
    const auto store = [row, part](Request& request, std::string_view text, bool is_first) {
      Settings& settings = std::invoke(part, request);
      if (is_first && row.clear != nullptr) row.clear(settings);
      return row.store(settings, text);
    };
    group.options.push_back({row.usage, store});
  }
  return group;
}

// One value that the user gave to an option.
struct Assignment {
  const Option* option = nullptr;
  std::string value;
  std::size_t line = 0;  // in the configuration file; 0 on the command line
};

}  // namespace proctap::cli
