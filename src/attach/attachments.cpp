#include "attach/attachments.h"

#include <algorithm>

#include "base/errors.h"

namespace proctap::attach {
namespace {

// A program that is run again and again stays armed in between.
constexpr std::uint64_t kLinger = 3 * kSecond;
constexpr std::size_t kReleasesRemembered = 1024;

}  // namespace

// Null if none of the file's sites is chosen.
Attachments::Entry* Attachments::chosen_entry(const SharedFile& file) {
  if (!file->has_sites()) {
    planner_.remember(*file);
    return nullptr;
  }
  auto position = entries_.find(file.get());
  if (position == entries_.end()) {
    const auto written = overwritten_.find({file->stamp.device, file->stamp.inode});
    Entry entry{{file, planner_.plan(*file), written != overwritten_.end() ? written->second : 0,
                 context_}};
    // One that comes back is likely to do so again, and should not be late each time.
    entry.stays_while_at_its_path = released_.contains(file->stamp);
    position = entries_.emplace(file.get(), std::move(entry)).first;
  }
  const Plan& plan = position->second.armed.plan();
  return plan.probes.empty() && plan.flaws.empty() ? nullptr : &position->second;
}

const Plan* Attachments::plan(const SharedFile& file) {
  const Entry* entry = chosen_entry(file);
  return entry != nullptr ? &entry->armed.plan() : nullptr;
}

bool Attachments::use(const SharedFile& file, const Identity& process, Exposure exposure) {
  Entry* entry = chosen_entry(file);
  if (const auto& host = file->content.plugin_host; host && host->has_markers) {
    hosts_with_markers_.insert(process.pid);
  } else if (host) {
    hosts_with_markers_.erase(process.pid);
  }
  if (entry == nullptr ||
      (entry->armed.plan().has_only_stand_ins && hosts_with_markers_.contains(process.pid))) {
    return false;
  }
  if (entry->armed.plan().shadowed_semaphore != 0 && planner_.usual_scope() == Scope::file) {
    context_.emitter.warn({file->origin.path +
                               " has its semaphores in a page that is mapped twice, so each "
                               "process is armed on its own, and can be armed late",
                           "link it with -z separate-loadable-segments, or with GNU ld"});
  }
  return entry->armed.use(process, exposure);
}

void Attachments::keep(const CodeFile& file) {
  const auto found = entries_.find(&file);
  if (found != entries_.end()) found->second.stays_while_at_its_path = true;
}

void Attachments::set_named(const std::vector<SharedFile>& files) {
  for (auto& [file, entry] : entries_) entry.named = false;
  for (const SharedFile& file : files) {
    chosen_entry(file);
    // One without chosen sites stays too, so that a reload can try its markers on it.
    const auto found = entries_.find(file.get());
    if (found == entries_.end()) continue;
    Entry& entry = found->second;
    entry.named = true;
    if (entry.armed.plan().scope == Scope::file) entry.armed.arm_ahead(nullptr);
  }
}

void Attachments::use_named(const Identity& process) {
  for (auto& [file, entry] : entries_) {
    if (entry.named && entry.armed.plan().scope == Scope::process) entry.armed.arm_ahead(&process);
  }
}

void Attachments::relink(const Identity& process, Since since) {
  std::vector<std::pair<ArmedFile*, bool>> affected;  // and whether it is in use
  for (auto& [file, entry] : entries_) {
    const auto found = entry.armed.attachments().find(process.pid);
    if (found == entry.armed.attachments().end()) continue;
    affected.emplace_back(&entry.armed, found->second.in_use);
  }
  if (affected.empty()) return;
  context_.links.begin_handover();
  for (const auto& [armed, in_use] : affected) {
    armed->detach(process.pid);
    if (in_use) {
      armed->use(process, {since});
    } else {
      armed->arm_ahead(&process);
    }
  }
  context_.links.end_handover();
}

void Attachments::on_fresh_mapping(const CodeFile& file, Pid pid, std::uint64_t time) {
  const auto entry = entries_.find(&file);
  if (entry == entries_.end()) return;
  ArmedFile& armed = entry->second.armed;
  const auto found = armed.attachments().find(pid);
  if (armed.plan().shadowed_semaphore != 0 && found != armed.attachments().end() &&
      found->second.was_linked() && found->second.wanted_ns < time) {
    armed.detach(pid);
  }
}

void Attachments::on_fresh_inode(std::uint64_t inode, Pid pid, std::uint64_t time) {
  for (const auto& [file, entry] : entries_) {
    if (file->stamp.inode == inode) on_fresh_mapping(*file, pid, time);
  }
}

void Attachments::on_all_fresh(Pid pid) {
  for (auto& [file, entry] : entries_) {
    if (entry.armed.plan().shadowed_semaphore != 0) entry.armed.detach(pid);
  }
}

void Attachments::on_exit(Pid pid) {
  hosts_with_markers_.erase(pid);
  for (auto& [file, entry] : entries_) entry.armed.detach(pid);
}

std::uint64_t Attachments::retry() {
  if (is_retry_due()) {
    context_.retry_ns = UINT64_MAX;
    for (auto& [file, entry] : entries_) entry.armed.retry(false);
  }
  if (strays_.due_ns() <= context_.clock.now()) clean_stray_children();
  return std::min(context_.retry_ns, strays_.due_ns());
}

void Attachments::clean_stray_children() {
  // The kernel closes links one at a time, and a real one may be waiting.
  if (context_.links.is_closing()) return strays_.postpone(context_.clock.now());
  for (const Pid parent : strays_.take_parents(context_.clock.now())) {
    for (auto& [file, entry] : entries_) entry.armed.clean_children_of(parent);
  }
}

bool Attachments::link_relocated() {
  bool soon = false;
  for (auto& [file, entry] : entries_) {
    if (entry.armed.plan().shadowed_semaphore == 0) continue;
    entry.armed.retry(true);
    for (const auto& [pid, attachment] : entry.armed.attachments()) {
      soon |= attachment.state == Attachment::State::awaiting_relocation &&
              attachment.retry_ns <= context_.clock.now() + kMillisecond;
    }
  }
  return soon;
}

std::vector<SharedFile> Attachments::disarm_overwritten() {
  const std::uint64_t now = context_.clock.now();
  std::erase_if(overwritten_, [&](const auto& each) { return each.second + kLinger < now; });
  std::vector<SharedFile> files;
  for (auto& [file, entry] : entries_) {
    if (entry.armed.is_being_overwritten()) files.push_back(entry.armed.file());
  }
  for (const SharedFile& file : files) {
    entries_.extract(file.get()).mapped().armed.detach_all();
    overwritten_[{file->stamp.device, file->stamp.inode}] = now;
  }
  return files;
}

bool Attachments::Entry::is_releasable() const {
  return !named && !(stays_while_at_its_path && armed.attachments().contains(0) &&
                     armed.file()->is_reachable());
}

std::vector<Attachments::Use> Attachments::releasable() const {
  std::vector<Use> uses;
  for (const auto& [file, entry] : entries_) {
    if (!entry.is_releasable()) continue;
    const ArmedFile& armed = entry.armed;
    if (!armed.attachments().contains(0)) uses.push_back({armed.file(), 0});
    for (const auto& [pid, attachment] : armed.attachments()) uses.push_back({armed.file(), pid});
  }
  return uses;
}

void Attachments::release_all_but(const std::vector<Use>& used) {
  const std::uint64_t now = context_.clock.now();
  std::set<const CodeFile*> in_use;
  for (const Use& use : used) {
    in_use.insert(use.file.get());
    entries_.at(use.file.get()).armed.mark_used(use.pid);
  }
  for (auto position = entries_.begin(); position != entries_.end();) {
    auto& [file, entry] = *position;
    const bool is_releasable = entry.is_releasable();
    if (is_releasable) entry.armed.detach_unused_since(now - std::min(now, kLinger));
    if (!is_releasable || !entry.armed.attachments().empty() || in_use.contains(file)) {
      ++position;
      continue;
    }
    if (released_.size() >= kReleasesRemembered) released_.clear();
    if (!entry.armed.plan().probes.empty()) released_.insert(file->stamp);
    position = entries_.erase(position);
  }
}

Result<Attachments::Replan> Attachments::try_planner(Planner planner) const {
  Replan replan{std::move(planner)};
  for (const auto& [file, entry] : entries_) {
    replan.plans[entry.armed.file()] = replan.planner.plan(*file);
  }
  PROCTAP_TRY(replan.planner.check_fit(false));
  return replan;
}

std::vector<emit::OpenGap> Attachments::adopt(Replan replan) {
  planner_ = std::move(replan.planner);
  std::vector<emit::OpenGap> old_gaps;
  for (auto& [file, entry] : entries_) {
    const auto tried = replan.plans.find(entry.armed.file());
    entry.armed.adopt(tried != replan.plans.end() ? std::move(tried->second) : planner_.plan(*file),
                      old_gaps);
  }
  return old_gaps;
}

void Attachments::unlink_all() {
  context_.run_is_over = true;
  for (auto& [file, entry] : entries_) entry.armed.unlink_all();
}

void Attachments::report_unlinked() {
  for (auto& [file, entry] : entries_) entry.armed.detach_all();
}

std::uint64_t Attachments::armed_sites() const {
  std::uint64_t sites = 0;
  for (const auto& [file, entry] : entries_) {
    for (const auto& [pid, attachment] : entry.armed.attachments()) {
      if (attachment.state == Attachment::State::linked) sites += entry.armed.plan().probes.size();
    }
  }
  return sites;
}

std::vector<Pid> Attachments::linked_pids() const {
  std::vector<Pid> pids;
  for (const auto& [file, entry] : entries_) {
    for (const auto& [pid, attachment] : entry.armed.attachments()) {
      if (pid != 0) pids.push_back(pid);
    }
  }
  return pids;
}

}  // namespace proctap::attach
