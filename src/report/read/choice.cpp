#include "report/read/choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/joined.h"
#include "base/text.h"
#include "report/model/event_values.h"
#include "report/words.h"

namespace proctap::report {
namespace {

constexpr std::size_t kMostNamed = 8;

// The patterns that chose a span's two markers for the trace also choose the span.
bool matches(const NamePattern& pattern, const Choice::Name& name) {
  constexpr auto kEnds = std::to_array<std::string_view>(
      {"", "__start", "__done", "__begin", "__end", "__entry", "__return"});
  const auto is_owner = [&](std::string_view owner) {
    return glob_matches(pattern.provider, std::string(owner));
  };
  if (!pattern.provider.empty() && !is_owner(name.provider) &&
      (name.module.empty() || !is_owner(name.module))) {
    return false;
  }
  return std::ranges::any_of(
      std::span(kEnds).first(name.is_span ? kEnds.size() : 1), [&](std::string_view end) {
        return glob_matches(pattern.name, std::string(name.name).append(end));
      });
}

std::size_t position_of(const MarkerInfo& info, bool is_span) {
  return std::size_t{info.id} * 2 + (is_span ? 1 : 0);
}

const event::Marker* hit_in(const EventBody& body) {
  const auto* const span = std::get_if<event::Span>(&body);
  return span != nullptr ? &span->marker : std::get_if<event::Marker>(&body);
}

}  // namespace

Choice::Choice(const Filter& filter)
    : filter_(filter),
      unseen_pids_(filter.pids.begin(), filter.pids.end()),
      unseen_jobs_(filter.jobs.begin(), filter.jobs.end()) {
  for (const NamePattern& pattern : filter.markers) unseen_patterns_.insert(pattern.text);
  for (const where::Condition& it : filter.where.conditions) unseen_arguments_.insert(it.argument);
}

void Choice::observe(const Event& event) {
  if (!event.job.empty() && !unseen_jobs_.empty()) {
    unseen_jobs_.erase(std::string(event.job));
    if (jobs_.size() < kMostNamed) jobs_.emplace(event.job);
  }
  if (const Process* const process = subject_of(event.body).process)
    unseen_pids_.erase(process->pid);
  if (const event::Marker* const hit = hit_in(event.body)) {
    learn_marker(*hit->info, std::holds_alternative<event::Span>(event.body));
  } else if (const auto* const row = std::get_if<event::Stats>(&event.body)) {
    if (!unseen_patterns_.empty()) learn_name({row->provider, {}, row->name, row->is_span});
    for (const std::string_view name : split(row->by, ','))
      unseen_arguments_.erase(std::string(name));
  } else if (const auto* const fork = std::get_if<event::Fork>(&event.body)) {
    adopt(fork->process, fork->parent);
  } else if (const auto* const exec = std::get_if<event::Exec>(&event.body)) {
    adopt(exec->process, exec->parent);
  } else if (const auto* const present = std::get_if<event::Present>(&event.body)) {
    adopt(present->process, present->parent);
  }
}

bool Choice::adopt(const Process& child, const Parent& parent) {
  return filter_.follow && wants(parent.pid, parent.start_ns) &&
         descendants_.emplace(child.pid, child.start_ns).second;
}

bool Choice::learn_name(const Name& name) {
  bool is_wanted = filter_.markers.empty();
  for (const NamePattern& pattern : filter_.markers) {
    if (!matches(pattern, name)) continue;
    is_wanted = true;
    unseen_patterns_.erase(pattern.text);
  }
  return is_wanted;
}

void Choice::learn_marker(const MarkerInfo& info, bool is_span) {
  const std::size_t position = position_of(info, is_span);
  if (position >= wanted_.size()) wanted_.resize(position + 1);
  if (wanted_[position]) return;
  const bool is_wanted = learn_name({info.provider, info.module, info.name, is_span});
  wanted_[position] = is_wanted;
  const where::Expression& expression = filter_.where;
  if (!is_wanted || expression.conditions.empty()) return;
  for (const where::Condition& condition : expression.conditions) {
    for (const std::size_t at : where::positions_of(condition, info.parameters)) {
      unseen_arguments_.erase(condition.argument);
      // What a recording has as text may have been a pointer or a NULL.
      const ArgType type = info.parameters[at].type;
      if (type == ArgType::str && condition.number) continue;
      if (const Result<> suits = where::check(condition, type); !suits) {
        unsuited_.try_emplace(condition.argument, suits.error().within("--where"));
      }
    }
  }
  if (!where::applies(expression, expression.root, info.parameters) &&
      unfiltered_.size() < kMostNamed) {
    unfiltered_.insert(marker_name(info.provider, info.name));
  }
}

bool Choice::wants_job_of(const Event& event) const {
  if (filter_.jobs.empty()) return true;
  if (!event.job.empty()) return std::ranges::count(filter_.jobs, event.job) > 0;
  return subject_of(event.body).process == nullptr &&
         !std::holds_alternative<event::Stats>(event.body);
}

bool Choice::wants(std::int32_t pid, std::uint64_t start_ns) const {
  return filter_.pids.empty() || std::ranges::count(filter_.pids, pid) > 0 ||
         descendants_.contains({pid, start_ns});
}

bool Choice::wants(const Name& name) const {
  const auto chooses = [&](const NamePattern& pattern) { return matches(pattern, name); };
  return filter_.markers.empty() || std::ranges::any_of(filter_.markers, chooses);
}

bool Choice::wants_content_of(const EventBody& body) {
  if (const auto* const row = std::get_if<event::Stats>(&body)) return wants_row(*row);
  const event::Marker* const hit = hit_in(body);
  if (hit == nullptr) return true;
  const MarkerInfo& info = *hit->info;
  return wanted_[position_of(info, std::holds_alternative<event::Span>(body))].value_or(false) &&
         (filter_.where.conditions.empty() ||
          where::passes(filter_.where, info.parameters, hit->args));
}

bool Choice::wants_row(const event::Stats& row) {
  if (!wants(Name{row.provider, {}, row.name, row.is_span})) return false;
  if (filter_.pids.empty() && filter_.where.conditions.empty()) return true;
  std::vector<NamedText> keys(row.keys.begin(), row.keys.end());
  if (keys.empty() && row.key) keys.push_back({row.by, *row.key});
  std::vector<Parameter> parameters;
  std::vector<Value> values;
  for (const NamedText& key : keys) {
    const std::optional<where::Number> number = where::parse_number(key.value.text);
    // A key does not say whether it was a number, so the conditions on it decide.
    const bool is_number =
        number && std::ranges::any_of(filter_.where.conditions, [&](auto& it) {
          return it.argument == key.name && it.number && it.op < where::Operator::prefix;
        });
    const ArgType integer =
        number && number->negative ? ArgType::integer : ArgType::unsigned_integer;
    parameters.push_back({std::string(key.name), is_number ? integer : ArgType::str});
    values.push_back({key.value.state, number ? number->bits : 0, key.value.text});
  }
  const auto pid = std::ranges::find(keys, "pid", &NamedText::name);
  const auto is_unknown = [&](const where::Condition& condition) {
    return where::positions_of(condition, parameters).empty();
  };
  if ((!filter_.pids.empty() && pid == keys.end()) ||
      std::ranges::any_of(filter_.where.conditions, is_unknown)) {
    ++rows_left_out_;
    return false;
  }
  if (!filter_.pids.empty()) {
    const auto number = static_cast<std::int32_t>(values[pid - keys.begin()].bits);
    unseen_pids_.erase(number);
    const auto descendant = descendants_.lower_bound({number, 0});
    const bool descends = descendant != descendants_.end() && descendant->first == number;
    if (!descends && std::ranges::count(filter_.pids, number) == 0) return false;
  }
  return where::passes(filter_.where, parameters, values);
}

std::vector<Error> Choice::warnings() const {
  std::vector<Error> warnings;
  for (const std::int32_t pid : unseen_pids_) {
    warnings.push_back({fmt::format("the recording has no process with pid {}", pid),
                        "`proctap report --full` lists them all"});
  }
  for (const std::string& job : unseen_jobs_) {
    warnings.push_back(
        {fmt::format("the recording has no job named {}", job),
         jobs_.empty() ? "it has no jobs" : fmt::format("it has {}", joined(jobs_, ", "))});
  }
  for (const std::string& pattern : unseen_patterns_) {
    warnings.push_back({fmt::format("no marker or span in the recording matches {}", pattern),
                        "`proctap report --full` lists them all"});
  }
  for (const std::string& name : unseen_arguments_) {
    warnings.push_back({fmt::format("--where: no chosen marker has an argument named {}", name),
                        "`proctap show --format json` gives the names"});
  }
  for (const auto& [name, warning] : unsuited_) warnings.push_back(warning);
  if (!unfiltered_.empty() && unseen_arguments_.empty()) {
    warnings.push_back(
        {fmt::format("--where does not apply to {}{}, so all their hits are kept",
                     joined(unfiltered_, ", "), unfiltered_.size() == kMostNamed ? ", ..." : ""),
         "choose markers with -m"});
  }
  if (rows_left_out_ > 0) {
    warnings.push_back({fmt::format("left out {} of statistics that --pid or --where cannot judge",
                                    counted(rows_left_out_, "row")),
                        "only a row that --by has split by the pid or by that argument can be"});
  }
  return warnings;
}

}  // namespace proctap::report
