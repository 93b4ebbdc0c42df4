// The markers that a recording's hits name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "proctap/marker.h"
#include "report/read/json.h"

namespace proctap::report {

// Has one MarkerInfo for each provider, name, module and list of parameters. To bound its memory it
// may forget them all, but it never uses an id twice.
class MarkerTable {
 public:
  // The parameters are the members of `args`. The result is valid until the next call.
  const MarkerInfo& find_or_add(std::string_view provider, std::string_view name,
                                std::string_view module, const Json& args);

 private:
  const MarkerInfo& by_signature(std::string_view provider, std::string_view name,
                                 std::string_view module, const Json& args);

  std::array<const MarkerInfo*, 64> recent_{};  // by a rough hash of the name; it saves the search
  std::unordered_map<std::string, MarkerInfo> by_signature_;
  std::string signature_;
  std::size_t bytes_ = 0;
  std::uint32_t next_id_ = 0;
};

}  // namespace proctap::report
