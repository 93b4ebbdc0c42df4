#include "process/unmatched.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "process/container_rules.h"
#include "target/namespaces.h"

namespace proctap::process {
namespace {

namespace fs = std::filesystem;
using NearMisses = std::map<wire_near_miss_kind, wire_near_miss>;

std::string describe(wire_near_miss_kind kind, const wire_near_miss& miss, std::string_view name) {
  const std::string_view exe = miss.exe;
  if (kind == WIRE_SECOND_WORD) {
    return fmt::format(
        "process {} ran {} with {} as an argument, which does not count; select "
        "that executable, or the process with -p",
        miss.pid, exe, name);
  }
  if (kind == WIRE_NAMESAKE) {
    return fmt::format(
        "process {} ran {}, another file of that name; give {} to match it at any "
        "path and in any container",
        miss.pid, exe, name);
  }
  const char* role = kind == WIRE_STARTED_AS   ? "was started as"
                     : kind == WIRE_FIRST_WORD ? "had the argv[0]"
                                               : "had the comm";
  return fmt::format("process {} {} {}, but its executable is {}; give {}", miss.pid, role, name,
                     exe, fs::path(exe).filename().native());
}

// A process can take a name at any time, and the kernel looks only at an exec and in a scan.
void add_renamed(NearMisses& misses, const std::string& name) {
  const std::string comm = name.substr(0, WIRE_COMM - 1);
  for (const target::Pid pid : target::all_processes()) {
    const auto line = read_file(fmt::format("/proc/{}/comm", pid), WIRE_COMM);
    if (!line || pid == ::getpid() || !glob_matches(comm, std::string(trim(*line)))) continue;
    std::error_code failed;
    const std::string exe = fs::read_symlink(fmt::format("/proc/{}/exe", pid), failed);
    if (failed) continue;
    wire_near_miss miss{.pid = pid};
    exe.copy(miss.exe, sizeof(miss.exe) - 1);
    misses.emplace(WIRE_THREAD_NAME, miss);
    return;
  }
}

std::optional<std::string> near_miss_of(const std::string& selector, NearMisses misses) {
  const std::string name = fs::path(selector).filename();
  if (name == selector) {
    if (const auto link = link_with_name(name)) return link->cause + "; " + link->hint;
  } else if (is_glob(name)) {
    return {};  // too many names would be near
  }
  if (!misses.contains(WIRE_THREAD_NAME)) add_renamed(misses, name);
  if (misses.empty()) return {};
  return describe(misses.begin()->first, misses.begin()->second, name);
}

Error explain(const NumberedSelector& selector, const NearMisses& misses,
              const target::Containers::List& containers) {
  Error error{fmt::format("{} {} matched no process", selector.option, selector.text)};
  const auto near = selector.option == "--exe" ? near_miss_of(selector.text, misses) : std::nullopt;
  if (near) {
    error.hint = *near;
  } else if (selector.option == "--container" && !matches_listed(selector.text, containers)) {
    error.hint = container_hint(selector.text, containers);
  } else if (selector.option == "--uid") {
    error.hint = "no process that the other selectors chose had that real user";
  } else {
    error.hint = "--explain says why each process was passed over";
    if (!target::is_host_namespace(target::Namespace::pid)) {
      error.hint += "; those outside proctap's pid namespace are not seen at all";
    }
  }
  return error;
}

}  // namespace

void MatchHistory::begin(std::uint32_t generation, const Selectors& selectors) {
  collect();
  generation_ = generation;
  selectors_ = numbered_selectors(selectors);
  const std::set kept(selectors_.begin(), selectors_.end());
  std::erase_if(outcomes_, [&](const auto& each) { return !kept.contains(each.first); });
  for (std::size_t number = 0; number < selectors_.size(); ++number) {
    controls_.set_matched(generation, number, outcomes_[selectors_[number]].matched);
  }
}

void MatchHistory::collect() {
  for (std::size_t number = 0; number < selectors_.size(); ++number) {
    outcomes_[selectors_[number]].matched |= controls_.has_matched(generation_, number);
  }
  std::vector<wire_near_miss_key> taken;
  misses_.for_each([&](const wire_near_miss_key& key, const wire_near_miss& miss) {
    taken.push_back(key);
    if (key.generation != generation_ || key.selector >= selectors_.size()) return;
    outcomes_[selectors_[key.selector]].misses.emplace(static_cast<wire_near_miss_kind>(key.kind),
                                                       miss);
  });
  for (const wire_near_miss_key& key : taken) misses_.erase(key);
}

std::vector<UnmatchedSelector> MatchHistory::unmatched(const target::Containers::List& containers) {
  collect();
  std::vector<UnmatchedSelector> result;
  std::set<NumberedSelector> named;
  for (const NumberedSelector& selector : selectors_) {
    const Outcome& outcome = outcomes_[selector];
    if (outcome.matched || !named.insert(selector).second) continue;
    result.push_back({selector.text, explain(selector, outcome.misses, containers)});
  }
  return result;
}

}  // namespace proctap::process
