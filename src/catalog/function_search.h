// Which function patterns have matched in the files so far, and why the others have not.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "proctap/error.h"
#include "sites/function_query.h"
#include "sites/site.h"

namespace proctap::catalog {

class FunctionSearch {
 public:
  explicit FunctionSearch(const FunctionQuery& query);

  // Whether one of the patterns chose this site, which may have been read for other patterns.
  [[nodiscard]] bool chooses(const Site& site) const;
  void look_at(const std::string& path, const FileSites& file);

  [[nodiscard]] bool has_matched_any() const;
  [[nodiscard]] bool has_matched_all() const;
  // Whether a pattern that has matched in one file may well match in another.
  [[nodiscard]] bool is_open_ended() const;
  // Each pattern that has matched nothing, with the reason.
  [[nodiscard]] std::vector<std::pair<std::string_view, Error>> unmatched() const;

 private:
  struct Stripped {
    std::string path, build_id;
    bool is_library = false;
  };
  struct Search {
    FunctionPattern pattern;
    bool has_matched = false;
    bool has_seen_file = false;  // one that the pattern allows
    std::set<std::string> near_names{};
    std::optional<Stripped> stripped{};  // of those files, the likeliest to hide the function
  };

  [[nodiscard]] Error explain(const Search& search) const;

  std::vector<Search> searches_;
  std::set<std::string> modules_;
  std::optional<Error> excess_;
};

}  // namespace proctap::catalog
