#include "output/live_processes.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/event_fields.h"

namespace proctap::output {
namespace {

// Once the command lines kept fill the budget, further ones are cut short, and say so.
constexpr std::size_t kArgvBudget = std::size_t{1} << 20U;
constexpr std::size_t kShortArgv = 128;
constexpr std::size_t kFewestBetweenRemovals = 1024;

bool is_gone(std::int32_t pid) { return ::getpgid(pid) < 0 && errno == ESRCH; }

}  // namespace

struct LiveProcesses::Program {
  template <typename Body>
  Program(const Body& body, std::size_t& all_argv_bytes)
      : exe(body.exe.text),
        cgroup(body.cgroup.text),
        uid(body.uid),
        exe_state(body.exe.state),
        cgroup_state(body.cgroup.state),
        argv_state(body.argv.state),
        redacted(body.argv.redacted),
        total(all_argv_bytes) {
    const std::size_t limit = std::max(kShortArgv, kArgvBudget - std::min(total, kArgvBudget));
    for (const std::string_view word : body.argv.words) {
      const std::size_t left = limit - std::min(limit, argv.size());
      if (left > 0) argv.append(word.substr(0, left)).push_back('\0');
      if (left == 0 || left < word.size()) argv_state = ValueState::truncated;
    }
    argv.shrink_to_fit();
    total += argv.size();
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { total -= argv.size(); }

  void forget_argv() {
    total -= std::exchange(argv, {}).size();
    argv_state = ValueState::null;
    redacted = false;
  }

  // `words` holds what `present` then refers to.
  void describe(event::Present& present, std::vector<std::string_view>& words) const {
    words.clear();
    for (std::size_t at = 0; at < argv.size(); at += words.back().size() + 1) {
      words.emplace_back(&argv[at]);
    }
    present.uid = uid;
    present.exe = {exe, exe_state};
    present.argv = {words, argv_state, redacted};
    present.cgroup = {cgroup, cgroup_state};
  }

  std::string exe, cgroup;
  std::string argv;  // each word ends in a NUL
  std::uint32_t uid;
  ValueState exe_state, cgroup_state, argv_state;
  bool redacted;
  std::size_t& total;
};

LiveProcesses::Member& LiveProcesses::enter(const Event& event, const Process& process,
                                            const Parent& parent) {
  if (members_.size() >= remove_at_size_) remove_gone(event.boot_ns);
  Member& member = members_[process.pid];
  if (member.start_ns != process.start_ns || member.started_unix_ns == 0) {
    const auto age_ns = static_cast<std::int64_t>(event.boot_ns - process.start_ns);
    member = {process.start_ns, event.unix_ns - age_ns};
  }
  member.parent = parent;
  member.ns_pid = process.ns_pid;
  member.comm = process.comm;
  if (!is_same(member.container, process.container)) {
    const Member* const elder = find(parent.pid, parent.start_ns);
    const bool is_shared = elder != nullptr && is_same(elder->container, process.container);
    member.container = is_shared ? elder->container : share(process.container);
  }
  return member;
}

template <typename Body>
LiveProcesses::Member& LiveProcesses::enter_program(const Event& event, const Body& body) {
  Member& member = enter(event, body.process, body.parent);
  member.program = std::make_shared<Program>(body, argv_bytes_);
  return member;
}

LiveProcesses::Member* LiveProcesses::find(std::int32_t pid, std::uint64_t start_ns) {
  const auto found = members_.find(pid);
  return found != members_.end() && found->second.start_ns == start_ns ? &found->second : nullptr;
}

void LiveProcesses::remove(const Process& process) {
  if (find(process.pid, process.start_ns) != nullptr) members_.erase(process.pid);
}

void LiveProcesses::observe(const Event& event) {
  const EventBody& body = event.body;
  if (const auto* const fork = std::get_if<event::Fork>(&body)) {
    const Member* const parent = find(fork->parent.pid, fork->parent.start_ns);
    auto program = parent != nullptr ? parent->program : nullptr;
    enter(event, fork->process, fork->parent).program = std::move(program);
  } else if (const auto* const exec = std::get_if<event::Exec>(&body)) {
    enter_program(event, *exec);
  } else if (const auto* const present = std::get_if<event::Present>(&body)) {
    enter_program(event, *present).started_unix_ns = present->started_unix_ns;
  } else if (const auto* const exit = std::get_if<event::Exit>(&body)) {
    remove(exit->process);
  } else if (const auto* const untracked = std::get_if<event::Untracked>(&body)) {
    remove(untracked->process);
  } else if (const auto* const comm = std::get_if<event::Comm>(&body)) {
    Member* const member = find(comm->process.pid, comm->process.start_ns);
    if (member != nullptr && comm->tid == comm->process.pid) member->comm = comm->process.comm;
  }
}

void LiveProcesses::forget_command_lines() {
  for (const auto& [pid, member] : members_) {
    if (member.program) member.program->forget_argv();
  }
}

void LiveProcesses::check_existence(std::size_t most) {
  auto next = members_.upper_bound(last_checked_);
  for (most = std::min(most, members_.size()); most > 0; --most, ++next) {
    if (next == members_.end()) next = members_.begin();
    last_checked_ = next->first;
    if (!next->second.gone_ns && is_gone(next->first)) next->second.gone_ns = boot_now();
  }
}

// The next removal waits until as many processes have been added as are alive now, so that its
// cost for each added process is constant.
void LiveProcesses::remove_gone(std::uint64_t boot_ns) {
  check_existence(members_.size());
  std::erase_if(members_, [&](const auto& entry) {
    return entry.second.gone_ns && *entry.second.gone_ns <= boot_ns;
  });
  const auto alive = std::count_if(members_.begin(), members_.end(),
                                   [](const auto& entry) { return !entry.second.gone_ns; });
  remove_at_size_ =
      members_.size() + std::max(kFewestBetweenRemovals, static_cast<std::size_t>(alive));
}

void LiveProcesses::replay(std::uint64_t boot_ns,
                           const std::function<void(const EventBody&)>& visit) {
  remove_gone(boot_ns);
  std::vector<std::string_view> words;
  for (const auto& [pid, member] : members_) {
    event::Present present{
        {pid, member.ns_pid, member.start_ns, member.comm, view_of(member.container)},
        member.parent,
        kUnknownUid,
        {{}, ValueState::unreadable},
        {{}, ValueState::unreadable},
        member.started_unix_ns};
    if (member.container) present.container_id = member.container->id;
    if (member.program) member.program->describe(present, words);
    visit(present);
  }
}

}  // namespace proctap::output
