#include "catalog/unmatched.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "catalog/beam_query.h"
#include "catalog/catalog.h"

namespace proctap::catalog {
namespace {

constexpr std::size_t kMostProviders = 8;

struct Runtime {
  const char* provider;
  const char* file;  // a glob for the base name
  const char* project;
  const char* option;
  const char* without = "";  // what works in any build, or what else is needed
};

constexpr std::array<Runtime, 7> kRuntimes{{
    {"erlang", "beam*.smp", "Erlang/OTP", "--with-dynamic-trace=systemtap",
     "; erlang:driver__* and beam:* work without that"},
    {"python", "libpython[23]*.so*", "Python", "--with-dtrace"},
    {"python", "python[23]*", "Python", "--with-dtrace"},
    {"postgresql", "postgres", "PostgreSQL", "--enable-dtrace"},
    {"hotspot", "libjvm.so", "OpenJDK", "--enable-jvm-feature-dtrace"},
    {"ruby", "libruby*.so*", "Ruby", "--enable-dtrace"},
    {"php", "php*", "PHP", "--enable-dtrace", ", and run it with USE_ZEND_DTRACE=1"},
}};

std::string provider_of(const std::string& marker) { return marker.substr(0, marker.find(':')); }
std::string name_of(const std::string& marker) { return marker.substr(marker.find(':') + 1); }

bool is_driver_marker(const std::string& marker) {
  return provider_of(marker) == kErlangProvider && name_of(marker).starts_with(kDriverMarkerPrefix);
}

bool could_mean(const Pattern& pattern, const std::string& provider) {
  if (!pattern.allows_provider(provider)) return false;
  if (pattern.provider == provider) return true;
  const std::vector<Definition>& known = builtin_definitions(provider);
  return std::any_of(known.begin(), known.end(),
                     [&](const Definition& each) { return pattern.allows_name(each.name); });
}

std::string listed(const std::vector<std::string>& names, std::size_t most) {
  std::string text;
  std::size_t count = 0;
  for (const std::string& name : names) {
    if (count++ == most) return text + ", ...";
    text += (text.empty() ? "" : ", ") + name;
  }
  return text;
}

// A glob is compared by its letters with as much of each name, so 'drivr__*' is near
// 'driver__init'.
std::vector<std::string> near_markers(const Pattern& pattern, std::span<const std::string> seen) {
  std::vector<std::string> near;
  const auto add = [&](const std::string& marker) {
    const bool is_new = std::find(near.begin(), near.end(), marker) == near.end();
    if (is_new && near.size() < kMostSuggestions) near.push_back(marker);
  };
  for (const std::string& marker : seen) {
    if (pattern.name != "*" && pattern.allows_name(name_of(marker))) add(marker);
  }
  if (!near.empty()) return near;
  std::string word = pattern.name;
  std::erase(word, '*');
  if (word.empty()) return near;
  const std::size_t compared = pattern.name.ends_with('*') ? word.size() + 1 : std::string::npos;
  std::vector<std::string> names;
  names.reserve(seen.size());
  for (const std::string& marker : seen) names.push_back(name_of(marker).substr(0, compared));
  for (const std::string& name : nearest(word, names, kMostSuggestions)) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] == name) add(seen[i]);
    }
  }
  return near;
}

std::string suggest(const Pattern& pattern, std::span<const std::string> seen,
                    std::span<const std::string> paths) {
  if (seen.empty() && paths.empty()) return "no file was looked at, since no target ran";
  if (seen.empty()) return "none of the files looked at has markers";
  std::set<std::string> providers;
  for (const std::string& marker : seen) {
    providers.insert(provider_of(marker));
    if (pattern.allows_provider(provider_of(marker)) && pattern.allows_name(name_of(marker))) {
      return fmt::format("no glob chooses {}, which can harm its process: give its exact name",
                         marker);
    }
  }
  if (const auto near = near_markers(pattern, seen); !near.empty()) {
    return fmt::format("did you mean {}? `proctap list` shows every marker",
                       listed(near, kMostSuggestions));
  }
  return fmt::format("`proctap list` shows every marker; the providers here are {}",
                     listed({providers.begin(), providers.end()}, kMostProviders));
}

}  // namespace

std::optional<Error> explain_runtime_without_markers(const Pattern& pattern,
                                                     std::span<const std::string> seen,
                                                     std::span<const std::string> paths) {
  for (const Runtime& runtime : kRuntimes) {
    const auto path = std::find_if(paths.begin(), paths.end(), [&](const std::string& each) {
      return glob_matches(runtime.file, each.substr(each.rfind('/') + 1));
    });
    // Erlang's driver markers are there in any build.
    const auto is_its = [&](const std::string& each) {
      return provider_of(each) == runtime.provider && !is_driver_marker(each);
    };
    if (path == paths.end() || std::any_of(seen.begin(), seen.end(), is_its)) continue;
    if (!could_mean(pattern, runtime.provider)) continue;
    return Error{fmt::format("{} has no markers", *path),
                 fmt::format("use a build of {} that was configured with {}{}", runtime.project,
                             runtime.option, runtime.without)};
  }
  return {};
}

Error explain_no_match(const Pattern& pattern, std::span<const std::string> seen,
                       std::span<const std::string> paths) {
  const std::string cause = fmt::format("no marker matches '{}'", pattern.text);
  const BeamQuery beam = beam_query(std::span(&pattern.text, 1));
  if (beam.callbacks || beam.io) return {cause, "none of the files looked at is an Erlang VM"};
  if (beam.drivers && std::ranges::any_of(seen, is_driver_marker)) {
    return {cause, "no driver that the VM has loaded has that callback"};
  }
  const auto is_pythons = [](const std::string& marker) { return provider_of(marker) == "python"; };
  if (pattern.allows_provider("python") && pattern.name.starts_with("function__") &&
      could_mean(pattern, "python") && std::ranges::any_of(seen, is_pythons)) {
    return {cause, "newer Pythons, such as 3.13, lack the function markers; 3.11 has them"};
  }
  if (const auto runtime = explain_runtime_without_markers(pattern, seen, paths)) {
    return runtime->within(cause);
  }
  return {cause, suggest(pattern, seen, paths)};
}

}  // namespace proctap::catalog
