#include "report/read/running.h"

#include <algorithm>

#include "base/event_fields.h"
#include "report/model/event_values.h"

namespace proctap::report {
namespace {

bool ends_target(const EventBody& body) {
  return std::holds_alternative<event::Exit>(body) ||
         std::holds_alternative<event::Untracked>(body);
}

}  // namespace

Running::Key Running::key_of(const Event& event) {
  const Process& process = *subject_of(event.body).process;
  return {process.pid, process.start_ns, std::string(event.job)};
}

Running::Member& Running::enter(const Event& event, const Parent& parent) {
  const Process& process = *subject_of(event.body).process;
  const auto [entry, is_new] = members_.try_emplace(key_of(event));
  Member& member = entry->second;
  if (is_new) {
    const std::uint64_t age = event.boot_ns - std::min(event.boot_ns, process.start_ns);
    member.started_unix_ns = event.unix_ns - static_cast<std::int64_t>(age);
    member.parent = parent;
  }
  member.comm = process.comm;
  member.ns_pid = process.ns_pid;
  member.container = share(process.container);
  return member;
}

void Running::learn(const RecordedLine& line) {
  const Event& event = *line.event;
  const EventBody& body = event.body;
  if (const auto* const fork = std::get_if<event::Fork>(&body)) {
    const auto parent =
        members_.find({fork->parent.pid, fork->parent.start_ns, std::string(event.job)});
    Member& member = enter(event, fork->parent);
    if (parent != members_.end() && !member.program) member.program = parent->second.program;
  } else if (const auto* const exec = std::get_if<event::Exec>(&body)) {
    Member& member = enter(event, exec->parent);
    member.program = std::make_shared<const std::string>(line.text);
    member.title.clear();
    member.is_introduced = false;
  } else if (const auto* const present = std::get_if<event::Present>(&body)) {
    Member& member = enter(event, present->parent);
    member.started_unix_ns = present->started_unix_ns;
    if (!member.program) member.program = std::make_shared<const std::string>(line.text);
  } else if (ends_target(body)) {
    members_.erase(key_of(event));
  } else if (const auto known = members_.find(key_of(event)); known != members_.end()) {
    const auto* const comm = std::get_if<event::Comm>(&body);
    if (comm != nullptr && comm->tid == comm->process.pid) known->second.comm = comm->process.comm;
    if (std::holds_alternative<event::Title>(body)) known->second.title = line.text;
  }
}

void Running::note_written(const Event& event) {
  if (ends_target(event.body)) {
    members_.erase(key_of(event));
  } else if (std::holds_alternative<event::Fork>(event.body) ||
             std::holds_alternative<event::Exec>(event.body)) {
    members_[key_of(event)].is_introduced = true;
  }
}

bool Running::is_introduced(const Event& event) const {
  const auto known = members_.find(key_of(event));
  return known != members_.end() && known->second.is_introduced;
}

void Running::introduce_all(Choice& choice, const Write& write) {
  const auto process_of = [](const Key& key) {
    return Process{std::get<0>(key), 0, std::get<1>(key)};
  };
  std::vector<std::pair<const Key, Member>*> waiting;
  for (auto& entry : members_) {
    if (!entry.second.is_introduced) waiting.push_back(&entry);
  }
  // A recording's `present` lines are in no order, but a parent starts before its children.
  std::ranges::stable_sort(waiting, {},
                           [](const auto* entry) { return std::get<1>(entry->first); });
  for (auto* const entry : waiting) {
    auto& [key, member] = *entry;
    choice.adopt(process_of(key), member.parent);
    if (choice.wants(process_of(key))) introduce(key, member, write);
  }
}

void Running::introduce(const Event& event, const Write& write) {
  const auto known = members_.find(key_of(event));
  if (known != members_.end() && !known->second.is_introduced) {
    introduce(known->first, known->second, write);
  }
}

void Running::introduce(const Key& key, Member& member, const Write& write) {
  const auto& [pid, start_ns, job] = key;
  member.is_introduced = true;
  event::Present present{.uid = kUnknownUid,
                         .exe = {{}, ValueState::unreadable},
                         .argv = {{}, ValueState::unreadable}};
  const Event program = member.program ? kept_.event_of(*member.program) : Event();
  if (const auto* const earlier = std::get_if<event::Present>(&program.body)) present = *earlier;
  if (const auto* const exec = std::get_if<event::Exec>(&program.body)) {
    present = {.uid = exec->uid,
               .exe = exec->exe,
               .argv = exec->argv,
               .container_id = exec->container_id,
               .env = exec->env,
               .cgroup = exec->cgroup};
  }
  present.process = {pid, member.ns_pid, start_ns, member.comm, view_of(member.container)};
  present.parent = member.parent;
  present.started_unix_ns = member.started_unix_ns;
  write(present, job);
  if (!member.title.empty()) write(kept_.event_of(member.title).body, job);
}

}  // namespace proctap::report
