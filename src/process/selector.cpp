#include "process/selector.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <thread>

#include "base/clock.h"
#include "base/errors.h"
#include "kernel/record.h"
#include "process/container_rules.h"
#include "target/cgroups.h"

namespace proctap::process {
namespace {

constexpr std::uint64_t kLongestScan = kSecond / 2;
constexpr int kMostPasses = 100;  // that still find something; a later scan goes on from there

bool selects_id(const wire_rules& rules, std::string_view id) {
  const __u64 digits = leading_digits(id);
  return std::ranges::any_of(
      std::span(rules.containers, rules.container_count),
      [&](const wire_container& rule) { return digits >> rule.shift == rule.digits; });
}

}  // namespace

Result<Rules> Selector::make(const Selectors& selectors) {
  auto rules = make_rules(
      selectors, [this](int fd) { return programs_.inode_of(fd); },
      programs_.controls().home_cgroup());
  if (rules) add_container_rules(*rules, selectors, containers_.listed());
  return rules;
}

// A selector that was given before is not judged again: its container may have ended since.
Result<> Selector::check_containers(const Selectors& selectors, Rules& rules) {
  const auto running = target::running_containers();
  PROCTAP_TRY(running);
  for (const std::string& store : containers_.missing_stores()) {
    rules.missing.push_back({fmt::format("there is no folder {}", store),
                             "give --container-store the folder that the runtime keeps its "
                             "containers in; --wait accepts one that is made later"});
  }
  for (const std::string& selector : selectors.container) {
    if (std::ranges::count(selectors_.container, selector) != 0) continue;
    PROCTAP_TRY(check_against_containers(selector, containers_.listed(), *running, rules));
  }
  return {};
}

Result<Rules> Selector::compile(const Options& options) {
  const bool has_containers = !options.selectors.container.empty();
  if (has_containers) PROCTAP_TRY(containers_.watch(poller_));
  auto rules = make(options.selectors);
  PROCTAP_TRY(rules);
  if (has_containers) PROCTAP_TRY(check_containers(options.selectors, *rules));
  for (const Error& missing : rules->missing) {
    if (options.wait) continue;
    if (!options.collect) return missing;
    emitter_.warn({missing.cause, "it is matched if it appears"});
  }
  for (const Error& warning : rules->warnings) emitter_.warn(warning);
  return rules;
}

void Selector::install(const Selectors& selectors, Rules rules) {
  const std::set before(selectors_.pids.begin(), selectors_.pids.end());
  const std::set after(selectors.pids.begin(), selectors.pids.end());
  for (const Pid pid : before) {
    if (!after.contains(pid)) programs_.named_pids().erase(pid);
  }
  // One that was named before is left alone: if it has ended, its pid is a stranger's.
  for (const Pid pid : after) {
    if (!before.contains(pid)) static_cast<void>(programs_.named_pids().insert(pid, WIRE_NAMED));
  }
  if (generation_ == 0 || selectors != selectors_) history_.begin(++generation_, selectors);
  selectors_ = selectors;
  publish(std::move(rules));
}

void Selector::name_command(Pid pid, bool follow) {
  const std::uint32_t flags =
      WIRE_NAMED | WIRE_LAUNCHED | WIRE_BEFORE_EXEC | (follow ? WIRE_FOLLOWED : 0);
  static_cast<void>(programs_.named_pids().insert(pid, flags));  // the map is sized for it
}

void Selector::publish(Rules rules) {
  rules.wire->generation = generation_;
  programs_.controls().publish_rules(*rules.wire);
  previous_rules_ = std::exchange(rules_, std::move(rules));
}

void Selector::resolve_paths() {
  previous_rules_ = {};
  if (!rules_.directories.empty()) remake_rules();
}

NewContainers Selector::follow_containers() {
  if (!containers_.take_change() || selectors_.container.empty()) return {};
  std::vector<const target::Containers::Listed*> unselected;
  for (const auto& [id, entry] : containers_.listed()) {
    if (!selects_id(*rules_.wire, id)) unselected.push_back(&entry);
  }
  remake_rules();
  for (const Error& warning : rules_.warnings) emitter_.warn(warning);
  const std::uint64_t now = boot_now();
  NewContainers added{{}, now, now};
  for (const auto* entry : unselected) {
    if (!selects_id(*rules_.wire, entry->container->id)) continue;
    added.ids.insert(entry->container->id);
    const auto age = static_cast<std::uint64_t>(
        std::max<std::int64_t>(emitter_.unix_ns(now) - entry->written_unix_ns, 0));
    added.written_ns = std::min(added.written_ns, now - std::min(age, now));
  }
  return added;
}

void Selector::remake_rules() {
  auto rules = make(selectors_);
  if (!rules) return;
  rules->wire->generation = generation_;
  if (std::memcmp(rules->wire.get(), rules_.wire.get(), sizeof(wire_rules)) == 0) {
    rules_ = std::move(*rules);
  } else {
    publish(std::move(*rules));
    needs_scan_ = true;
  }
}

bool Selector::check_for_silent_changes() {
  const bool users_matter = !selectors_.uid.empty() || programs_.settings().owner_only != 0;
  const bool overflowed = programs_.controls().take_table_overflow();
  needs_scan_ |= overflowed || users_matter || program_files_.has_questions();
  return overflowed;
}

Result<> Selector::scan(const Visit& visit) {
  needs_scan_ = true;
  const std::uint32_t earlier = std::exchange(scanned_generation_, generation_);
  bool explains = earlier != generation_;
  if (earlier != 0 && earlier != generation_) {
    // All that the new rules select must be known before the rest can go.
    PROCTAP_TRY(scan_until_stable({.explains = std::exchange(explains, false)}, visit));
  }
  const Result<bool> stable = scan_until_stable({.prunes = true, .explains = explains}, visit);
  program_files_.forget_answers();
  forget_ended();
  PROCTAP_TRY(stable);
  needs_scan_ = !*stable;
  return {};
}

// A pass goes by pid, so it can come to a child before its parent, and miss one born behind it.
Result<bool> Selector::scan_until_stable(kernel::ScanMode mode, const Visit& visit) {
  std::set<Pid> waiting;  // in an exec at every pass since the last change
  std::uint64_t deadline = 0;
  for (int passes = 1;; ++passes) {
    bool changed = passes == 1;
    std::set<Pid> undecided;
    program_files_.answer();
    PROCTAP_TRY(programs_.scan(mode, [&](std::string_view record) {
      const auto& header = kernel::record_as<wire_header>(record);
      if (header.type == WIRE_UNDECIDED) {
        undecided.insert(header.pid);
        return;
      }
      changed |= header.type != WIRE_REJECTED;
      if (header.type != WIRE_CHANGED) visit(record);
    }));
    mode.explains = false;
    if (!changed) std::erase_if(undecided, [&](Pid pid) { return !waiting.contains(pid); });
    waiting = std::move(undecided);
    if (!changed && waiting.empty()) return true;
    if (deadline == 0) deadline = boot_now() + kLongestScan;
    if (boot_now() > deadline && (!changed || passes > kMostPasses)) return false;
    if (!changed) std::this_thread::sleep_for(std::chrono::microseconds(300));
  }
}

// A named process may have ended before the kernel had an entry to remove it with.
void Selector::forget_ended() {
  std::set<Pid> named;
  programs_.named_pids().for_each([&](Pid pid, std::uint32_t) { named.insert(pid); });
  if (named.empty()) return;
  programs_.targets().for_each(
      [&](std::uint32_t, const wire_target& entry) { named.erase(entry.pid); });
  for (const Pid pid : named) {
    if (!target::is_alive(pid)) programs_.named_pids().erase(pid);
  }
}

std::optional<Identity> Selector::identity_of(Pid pid) const {
  std::optional<Identity> identity;
  programs_.targets().for_each([&](std::uint32_t, const wire_target& entry) {
    if (entry.pid == pid) identity = {entry.pid, entry.ns_pid, entry.start_ns};
  });
  return identity;
}

bool Selector::targets_have_ended(bool has_command) const {
  const bool open_ended = is_open_ended(selectors_);
  if ((open_ended && !has_command) || !programs_.named_pids().empty()) return false;
  if (!selectors_.follow) return true;
  if (!open_ended) return programs_.targets().empty();
  bool has_descendant = false;
  programs_.targets().for_each([&](std::uint32_t, const wire_target& entry) {
    has_descendant |= (entry.flags & WIRE_LAUNCHED) != 0;
  });
  return !has_descendant;
}

}  // namespace proctap::process
