#include "attach/attachments.h"

#include <fmt/core.h>

#include <algorithm>

#include "attach/semaphores.h"
#include "base/errors.h"

namespace proctap::attach {
namespace {

// A program that is run again and again stays armed in between.
constexpr std::uint64_t kLinger = 3 * kSecond;
// Some static programs never make their relocated data read-only.
constexpr std::uint64_t kRelocationPatience = kSecond;
constexpr std::size_t kManyPerfLinks = 100;
constexpr std::size_t kReleasesRemembered = 1024;

}  // namespace

// Null if the file has no chosen site.
Attachments::Entry* Attachments::chosen_entry(const SharedFile& file) {
  if (!file->has_sites()) {
    planner_.remember(*file);
    return nullptr;
  }
  const auto [position, is_new] = entries_.try_emplace(file.get(), Entry{file});
  Entry& entry = position->second;
  if (is_new) {
    entry.plan = planner_.plan(*file);
    if (released_.contains(file->stamp)) entry.stay = Entry::Stay::while_at_its_path;
  }
  return entry.plan.probes.empty() ? nullptr : &entry;
}

void Attachments::use(const SharedFile& file, const Identity& process, Since since) {
  Entry* entry = chosen_entry(file);
  if (entry == nullptr) return;
  if (entry->plan.scope != planner_.usual_scope()) {
    emitter_.warn({file->origin.path +
                       " has its semaphores in a page that is mapped twice, so each "
                       "process is armed on its own, and can be armed late",
                   "link it with -z separate-loadable-segments, or with GNU ld"});
    links_.wake_at_forks();
  }
  arm(*entry, entry->plan.scope == Scope::process ? &process : nullptr, since);
}

void Attachments::keep(const CodeFile& file) {
  const auto found = entries_.find(&file);
  if (found != entries_.end()) found->second.stay = Entry::Stay::while_at_its_path;
}

void Attachments::set_named(const std::vector<SharedFile>& files) {
  for (auto& [file, entry] : entries_) entry.named = false;
  for (const SharedFile& file : files) {
    Entry* entry = chosen_entry(file);
    if (entry == nullptr) continue;
    entry->named = true;
    if (entry->plan.scope == Scope::file) arm_ahead(*entry, nullptr);
  }
}

void Attachments::use_named(const Identity& process) {
  for (auto& [file, entry] : entries_) {
    if (entry.named && entry.plan.scope == Scope::process) arm_ahead(entry, &process);
  }
}

// A file that nobody runs yet can wait for its writer to finish.
void Attachments::arm_ahead(Entry& entry, const Identity* process) {
  if (entry.plan.probes.empty() || entry.plan.shadowed_semaphore != 0 || ended_) return;
  const auto lease = entry.lease.take(*entry.file);
  if (!lease || *lease != Lease::State::being_written) arm(entry, process, {});
}

void Attachments::arm(Entry& entry, const Identity* process, Since since) {
  const Pid pid = process != nullptr ? process->pid : 0;
  if (ended_) {
    if (!entry.attachments.contains(pid)) warn_too_brief(entry, since);
    return;
  }
  const auto [position, is_new] = entry.attachments.try_emplace(pid);
  Attachment& attachment = position->second;
  if (is_new || attachment.state != State::awaiting_relocation) attachment.used_ns = clock_.now();
  if (!is_new) return;
  if (process != nullptr) attachment.process = *process;
  if (const std::uint64_t semaphore = entry.plan.shadowed_semaphore;
      semaphore != 0 && !is_relocated(pid, *entry.file, semaphore)) {
    attachment.state = State::awaiting_relocation;
    attachment.since = since;
  } else {
    link(entry, attachment, since);
  }
}

bool Attachments::link_relocated() {
  bool soon = false;
  for (auto& [file, entry] : entries_) {
    if (entry.plan.shadowed_semaphore == 0) continue;
    for (auto& [pid, attachment] : entry.attachments) {
      if (attachment.state != State::awaiting_relocation) continue;
      const bool overdue = clock_.now() > attachment.used_ns + kRelocationPatience;
      if (is_relocated(pid, *file, entry.plan.shadowed_semaphore) ||
          (overdue && !target::is_stopped(pid))) {
        link(entry, attachment, overdue ? attachment.used_ns : attachment.since);
      } else {
        soon |= !overdue;
      }
    }
  }
  return soon;
}

void Attachments::link(Entry& entry, Attachment& attachment, Since since) {
  auto made = make_link(entry, attachment);
  attachment.state = made ? State::linked : State::refused;
  attachment.used_ns = clock_.now();
  if (made) {
    attachment.link = std::move(*made);
    for (const auto& spec : entry.plan.specs) table_.set_armed(spec->wire.marker);
    const std::uint64_t now = attachment.used_ns;
    emitter_.emit(now, event::Attach{describe(entry, attachment),
                                     since ? Since(now - std::min(now, *since)) : since});
  } else if (attachment.process && !target::is_alive(attachment.process->pid)) {
    warn_too_brief(entry, since);
  } else {
    const Error error = made.error().within("cannot arm the markers in " + entry.file->origin.path);
    if (emitter_.ready_ns()) {
      emitter_.warn(error);
    } else if (!early_refusal_) {
      early_refusal_ = error;
    }
  }
}

Result<kernel::Link> Attachments::make_link(Entry& entry, const Attachment& attachment) {
  const kernel::LinkSupport support = links_.support();
  if (const std::size_t sites = entry.plan.probes.size();
      !support.multi && sites >= kManyPerfLinks) {
    emitter_.warn(
        {fmt::format(
             "{} sites are chosen in {}; with perf-event links each takes about 0.1 s to remove",
             sites, entry.file->origin.path),
         "choose fewer markers, or use Linux 6.6 or later"});
  }
  PROCTAP_TRY(entry.lease.take(*entry.file));
  const std::optional<Identity>& process = attachment.process;
  const bool file_wide = !process || process->leaderless || !support.pid_filter;
  return links_.attach(entry.lease.descriptor(), entry.plan.probes,
                       {process ? process->pid : 0, file_wide});
}

void Attachments::warn_too_brief(const Entry& entry, Since since) {
  if (!since) return;
  emitter_.warn({entry.file->origin.path + " ran too briefly to be armed, so its hits are missing",
                 "name the file with --binary"});
}

event::Armed Attachments::describe(const Entry& entry, const Attachment& attachment) {
  event::Armed armed{entry.file->origin.path, entry.file->content.build_id,
                     static_cast<std::uint32_t>(entry.plan.probes.size())};
  if (attachment.process) armed.process = attachment.process->view();
  return armed;
}

Attachments::ByPid::iterator Attachments::detach(Entry& entry, ByPid::iterator position) {
  Attachment& attachment = position->second;
  if (attachment.state == State::linked) links_.remove(std::move(attachment.link));
  if (attachment.state == State::linked || attachment.state == State::unlinked) {
    emitter_.emit(clock_.now(), event::Detach{describe(entry, attachment)});
  }
  return entry.attachments.erase(position);
}

void Attachments::detach(Entry& entry, Pid pid) {
  const auto position = entry.attachments.find(pid);
  if (position != entry.attachments.end()) detach(entry, position);
}

void Attachments::detach_all(Entry& entry) {
  while (!entry.attachments.empty()) detach(entry, entry.attachments.begin());
}

void Attachments::relink(const Identity& process, Since since) {
  std::vector<Entry*> affected;
  for (auto& [file, entry] : entries_) {
    if (entry.attachments.contains(process.pid)) affected.push_back(&entry);
  }
  if (affected.empty()) return;
  links_.begin_handover();
  for (Entry* entry : affected) {
    detach(*entry, process.pid);
    arm(*entry, &process, since);
  }
  links_.end_handover();
}

void Attachments::on_exec(Pid pid) {
  for (auto& [file, entry] : entries_) {
    if (entry.plan.shadowed_semaphore != 0) detach(entry, pid);
  }
}

void Attachments::on_exit(Pid pid) {
  for (auto& [file, entry] : entries_) detach(entry, pid);
}

std::vector<SharedFile> Attachments::disarm_overwritten() {
  std::vector<SharedFile> overwritten;
  for (auto position = entries_.begin(); position != entries_.end();) {
    Entry& entry = position->second;
    if (!entry.lease.is_being_overwritten(*entry.file)) {
      ++position;
      continue;
    }
    detach_all(entry);
    overwritten.push_back(entry.file);
    position = entries_.erase(position);
  }
  return overwritten;
}

bool Attachments::is_releasable(const Entry& entry) {
  return !entry.named && (entry.stay == Entry::Stay::while_used || !entry.attachments.contains(0) ||
                          !entry.file->is_reachable());
}

std::vector<Attachments::Use> Attachments::releasable() const {
  std::vector<Use> uses;
  for (const auto& [file, entry] : entries_) {
    if (!is_releasable(entry)) continue;
    if (!entry.attachments.contains(0)) uses.push_back({entry.file, 0});
    for (const auto& [pid, attachment] : entry.attachments) uses.push_back({entry.file, pid});
  }
  return uses;
}

void Attachments::release_all_but(const std::vector<Use>& used) {
  const std::uint64_t now = clock_.now();
  std::set<std::pair<const CodeFile*, Pid>> in_use;
  for (const Use& use : used) in_use.emplace(use.file.get(), use.pid);

  for (auto position = entries_.begin(); position != entries_.end();) {
    auto& [file, entry] = *position;
    if (!is_releasable(entry)) {
      ++position;
      continue;
    }
    for (auto each = entry.attachments.begin(); each != entry.attachments.end();) {
      auto& [pid, attachment] = *each;
      const bool waits = attachment.state == State::awaiting_relocation;
      if (!waits && in_use.contains({file, pid})) attachment.used_ns = now;
      each = !waits && attachment.used_ns + kLinger < now ? detach(entry, each) : std::next(each);
    }
    if (!entry.attachments.empty() || in_use.contains({file, 0})) {
      ++position;
      continue;
    }
    // One that comes back is likely to do so again, and should not be late each time.
    if (released_.size() >= kReleasesRemembered) released_.clear();
    if (!entry.plan.probes.empty()) released_.insert(file->stamp);
    position = entries_.erase(position);
  }
}

Result<Attachments::Replan> Attachments::try_planner(Planner planner) const {
  Replan replan{std::move(planner)};
  for (const auto& [file, entry] : entries_) replan.plans[entry.file] = replan.planner.plan(*file);
  PROCTAP_TRY(replan.planner.check_fit(false));
  return replan;
}

void Attachments::adopt(Replan replan) {
  planner_ = std::move(replan.planner);
  for (auto& [file, entry] : entries_) {
    const auto tried = replan.plans.find(entry.file);
    Plan plan = tried != replan.plans.end() ? std::move(tried->second) : planner_.plan(*file);
    std::erase_if(entry.attachments,
                  [](const auto& each) { return each.second.state == State::refused; });
    if (plan.scope == entry.plan.scope && plan.probes == entry.plan.probes) continue;
    const bool was_file_wide = entry.attachments.contains(0);
    detach_all(entry);
    entry.plan = std::move(plan);
    if (was_file_wide && entry.plan.scope == Scope::file) arm_ahead(entry, nullptr);
  }
}

void Attachments::unlink_all() {
  ended_ = true;
  for (auto& [file, entry] : entries_) {
    std::erase_if(entry.attachments,
                  [](const auto& each) { return each.second.state != State::linked; });
    for (auto& [pid, attachment] : entry.attachments) {
      links_.remove(std::move(attachment.link));
      attachment.state = State::unlinked;
    }
    entry.lease = {};
  }
}

void Attachments::report_unlinked() {
  for (auto& [file, entry] : entries_) detach_all(entry);
}

std::uint64_t Attachments::armed_sites() const {
  std::uint64_t sites = 0;
  for (const auto& [file, entry] : entries_) {
    for (const auto& [pid, attachment] : entry.attachments) {
      if (attachment.state == State::linked) sites += entry.plan.probes.size();
    }
  }
  return sites;
}

std::vector<Pid> Attachments::linked_pids() const {
  std::vector<Pid> pids;
  for (const auto& [file, entry] : entries_) {
    for (const auto& [pid, attachment] : entry.attachments) {
      if (pid != 0) pids.push_back(pid);
    }
  }
  return pids;
}

}  // namespace proctap::attach
