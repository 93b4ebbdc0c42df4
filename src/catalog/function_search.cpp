#include "catalog/function_search.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/joined.h"
#include "base/text.h"
#include "catalog/unmatched.h"

namespace proctap::catalog {
namespace {

constexpr std::size_t kMostRemembered = 4096;
constexpr std::size_t kLargestPackageList = 16U << 20U;

bool has_pattern(const Site& site, const std::string& text) {
  return site.function && std::ranges::count(site.function->patterns, text) != 0;
}

// From dpkg's lists, which may spell the path without its /usr. Empty if no package has the file.
std::string debug_package_of(const std::string& path) {
  const std::string line = '\n' + path + '\n';
  const std::string short_line = path.starts_with("/usr/") ? '\n' + line.substr(5) : line;
  std::error_code failed;
  for (std::filesystem::directory_iterator list("/var/lib/dpkg/info", failed), end;
       !failed && list != end; list.increment(failed)) {
    if (list->path().extension() != ".list") continue;
    const auto files = read_file(list->path(), kLargestPackageList);
    if (!files ||
        (files->find(line) == std::string::npos && files->find(short_line) == std::string::npos)) {
      continue;
    }
    const std::string package(split(list->path().stem().native(), ':')[0]);
    return package + (package == "libc6" ? "-dbg" : "-dbgsym");
  }
  return {};
}

}  // namespace

FunctionSearch::FunctionSearch(const FunctionQuery& query) {
  for (const FunctionPattern& pattern : query.patterns) searches_.push_back({pattern});
}

bool FunctionSearch::chooses(const Site& site) const {
  return std::ranges::any_of(
      searches_, [&](const Search& each) { return has_pattern(site, each.pattern.text); });
}

void FunctionSearch::look_at(const std::string& path, const FileSites& file) {
  if (has_matched_all()) return;
  if (file.excess) excess_ = file.excess;
  if (modules_.size() < kMostRemembered) modules_.insert(path.substr(path.rfind('/') + 1));
  for (Search& search : searches_) {
    const auto is_its = [&](const Site& site) { return has_pattern(site, search.pattern.text); };
    search.has_matched = search.has_matched || std::ranges::any_of(file.sites, is_its) ||
                         std::ranges::any_of(file.skipped, is_its);
    const auto miss = std::ranges::find(file.misses, search.pattern.text, &FunctionMiss::pattern);
    if (miss == file.misses.end()) continue;
    search.has_seen_file = true;
    if (search.near_names.size() < kMostRemembered) {
      search.near_names.insert(miss->near_names.begin(), miss->near_names.end());
    }
    // A library that the pattern does not name is seldom what was meant.
    const bool is_likely = !file.is_library || !search.pattern.file.empty() || modules_.size() == 1;
    if (file.is_stripped && is_likely &&
        (!search.stripped || (search.stripped->is_library && !file.is_library))) {
      search.stripped = {path, file.build_id, file.is_library};
    }
  }
}

bool FunctionSearch::has_matched_any() const {
  return std::ranges::any_of(searches_, &Search::has_matched);
}

bool FunctionSearch::has_matched_all() const {
  return std::ranges::all_of(searches_, &Search::has_matched);
}

bool FunctionSearch::is_open_ended() const {
  return std::ranges::any_of(searches_, [](const Search& each) {
    return each.pattern.file.empty() || is_glob(each.pattern.file);
  });
}

std::vector<std::pair<std::string_view, Error>> FunctionSearch::unmatched() const {
  std::vector<std::pair<std::string_view, Error>> all;
  for (const Search& each : searches_) {
    if (!each.has_matched) all.emplace_back(each.pattern.text, explain(each));
  }
  return all;
}

Error FunctionSearch::explain(const Search& search) const {
  const FunctionPattern& pattern = search.pattern;
  if (excess_ && is_glob(pattern.name)) return *excess_;
  Error error{fmt::format("no function matches '{}{}{}'", pattern.file,
                          pattern.file.empty() ? "" : ":", pattern.name)};
  const bool lacks_file = !search.has_seen_file && !pattern.file.empty();
  const std::set<std::string>& known = lacks_file ? modules_ : search.near_names;
  const std::vector<std::string> near =
      nearest(lacks_file ? pattern.file : pattern.name, std::vector(known.begin(), known.end()),
              kMostSuggestions);
  if (!near.empty()) error.hint = fmt::format("did you mean {}? ", joined(near, ", "));
  if (lacks_file) {
    error.cause += ": no file has that name";
    error.hint += "FILE is the base name after symbolic links; if it is loaded later, add --wait";
  } else if (const auto& file = search.stripped) {
    error.cause += fmt::format(": {} is stripped", file->path);
    const std::string package = debug_package_of(file->path);
    if (file->build_id.empty()) {
      error.hint += "use a build that has its symbols";
    } else {
      error.hint += fmt::format("install {}the debug file for build id {}, or set DEBUGINFOD_URLS",
                                package.empty() ? "" : package + " or ", file->build_id);
    }
  } else {
    error.hint += "`proctap list -F GLOB` shows functions; one that is always inlined is not there";
  }
  return error;
}

}  // namespace proctap::catalog
