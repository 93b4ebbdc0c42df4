#include "attach/armed_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "attach/copied_code.h"
#include "attach/retry.h"
#include "attach/semaphores.h"
#include "base/errors.h"

namespace proctap::attach {
namespace {

// Some programs never make their relocated data read-only.
constexpr std::uint64_t kRelocationPatience = kSecond;
constexpr std::uint64_t kWriterPatience = kSecond;
constexpr std::size_t kManyPerfLinks = 100;

}  // namespace

Attachment& ArmedFile::attachment_for(const Identity* process) {
  const auto [position, is_new] = attachments_.try_emplace(process != nullptr ? process->pid : 0);
  Attachment& attachment = position->second;
  attachment.used_ns = context_.clock.now();
  if (is_new) attachment.wanted_ns = attachment.used_ns;
  if (is_new && process != nullptr) {
    attachment.process = *process;
    context_.links.wake_at_forks();
  }
  return attachment;
}

bool ArmedFile::use(const Identity& process, Exposure exposure) {
  const std::uint64_t now = context_.clock.now();
  for (std::size_t i = flaws_.size(); i < plan_.flaws.size(); ++i) {
    const Plan::Flaw& flaw = plan_.flaws[i];
    flaws_.push_back(context_.emitter.gaps().begin(
        {flaw.reason, file_->origin.path, flaw.why, exposure.since.value_or(now)}));
  }
  if (plan_.probes.empty()) return false;

  Attachment& attachment = attachment_for(plan_.scope == Scope::process ? &process : nullptr);
  const Since unreported = exposure.is_reported ? Since() : exposure.since;
  if (std::exchange(attachment.in_use, true) || attachment.was_linked()) {
    return report_late(attachment, unreported);
  }
  attachment.since = exposure.since;
  attachment.covered_ns = unreported.value_or(now);
  try_link(attachment);
  if (attachment.state != State::linked) return false;
  // No gap was open, so this one covers all the time that the link has taken.
  attachment.covered_ns = context_.clock.now();
  return report_late(attachment, unreported);
}

void ArmedFile::arm_ahead(const Identity* process) {
  if (plan_.probes.empty() || plan_.shadowed_semaphore != 0 || context_.run_is_over) return;
  Attachment& attachment = attachment_for(process);
  if (attachment.state == State::wanted) try_link(attachment);
}

void ArmedFile::retry(bool relocations) {
  for (auto& [pid, attachment] : attachments_) {
    if (attachment.retry_ns <= context_.clock.now() ||
        (relocations && attachment.state == State::awaiting_relocation)) {
      try_link(attachment);
    }
    context_.retry_ns = std::min(context_.retry_ns, attachment.retry_ns);
  }
}

void ArmedFile::try_link(Attachment& attachment) {
  attachment.retry_ns = UINT64_MAX;
  if (context_.run_is_over) return report_too_brief(attachment);
  const std::string& path = file_->origin.path;
  const Pid pid = attachment.pid();

  const std::uint64_t semaphore = plan_.shadowed_semaphore;
  const bool unrelocated = semaphore != 0 && !is_relocated(pid, *file_, semaphore);
  const Error shadowed{path + " has its semaphores in a page that the process has mapped twice"};
  const bool overdue = context_.clock.now() > attachment.wanted_ns + kRelocationPatience;
  if (unrelocated && (!overdue || target::is_stopped(pid))) {
    postpone(attachment, State::awaiting_relocation, GapReason::semaphore, shadowed);
    if (!overdue) attachment.retry_ns = context_.clock.now() + kMillisecond;
    context_.retry_ns = std::min(context_.retry_ns, attachment.retry_ns);
    return;
  }

  const auto lease = lease_.take(*file_);
  if (!lease) return refuse(attachment, GapReason::refused, lease.error());
  if (must_wait_for_writer(attachment, *lease)) {
    return postpone(attachment, State::awaiting_writer, GapReason::replaced,
                    {path + " is being written"});
  }
  if (is_copied_up(*file_, context_.inodes)) {
    return refuse(attachment, GapReason::replaced, copied_up_error());
  }
  auto link = make_link(attachment);
  if (!link) return refuse(attachment, GapReason::refused, link.error());

  // A process that was held until it had relocated the file has run none of its code.
  if (attachment.state == State::awaiting_relocation && !attachment.since && !overdue) {
    attachment.gap.withdraw();
  }
  // The sites without such a semaphore are worth a link even if it never will.
  if (unrelocated) {
    open_gap(attachment, GapReason::semaphore, shadowed);
  } else {
    attachment.gap = {};
  }
  on_linked(attachment, std::move(*link));
}

bool ArmedFile::must_wait_for_writer(const Attachment& attachment, Lease::State lease) {
  if (lease == Lease::State::outdated) return true;
  if (lease != Lease::State::denied) return false;
  const bool is_held = attachment.in_use && !attachment.since;
  if (!is_held && context_.clock.now() < overwritten_ns_ + kWriterPatience) return true;
  // NFS and SMB deny every lease, so the denial alone does not show a writer.
  return !attachment.in_use && context_.inodes.has_writer(file_->fd.get());
}

Result<kernel::Link> ArmedFile::make_link(const Attachment& attachment) {
  const std::string& path = file_->origin.path;
  const kernel::LinkSupport support = context_.links.support();
  const std::optional<Identity>& process = attachment.process;
  const bool file_wide = !process || process->leaderless || !support.pid_filter;
  if (file_wide && plan_.spares_others) {
    return Error{support.pid_filter ? "a process whose main thread has ended needs a file-wide link"
                                    : "this kernel cannot limit such a link to one process",
                 support.pid_filter ? "use --scope file" : "use --link-type perf"};
  }
  if (const auto setting = file_wide ? setting_that_copies_code(path) : std::nullopt) {
    context_.emitter.warn(
        {fmt::format("{} is armed for every process, and one that starts with {} copies the "
                     "breakpoints and can die of SIGTRAP",
                     path, *setting),
         "turn that setting off, or spare other processes with --scope process"});
  }
  if (!support.multi && plan_.probes.size() >= kManyPerfLinks) {
    context_.emitter.warn(
        {fmt::format(
             "{} sites are chosen in {}; with perf-event links each takes about 0.1 s to remove",
             plan_.probes.size(), path),
         "choose fewer markers, or use Linux 6.6 or later"});
  }
  return context_.links.attach(lease_.descriptor(), plan_.probes, {attachment.pid(), file_wide});
}

void ArmedFile::on_linked(Attachment& attachment, kernel::Link link) {
  const std::uint64_t now = context_.clock.now();
  attachment.state = State::linked;
  attachment.link = std::move(link);
  attachment.used_ns = now;
  if (!attachment.in_use) attachment.covered_ns = now;
  for (const auto& spec : plan_.specs) context_.table.set_armed(spec->wire.marker);
  const Since since = attachment.since;
  context_.emitter.emit(
      now, event::Attach{describe(attachment), since ? Since(now - std::min(now, *since)) : since,
                         plan_.has_stand_ins ? "functions" : ""});
}

void ArmedFile::refuse(Attachment& attachment, GapReason reason, const Error& error) {
  if (attachment.process && !target::is_alive(attachment.pid()))
    return report_too_brief(attachment);
  const Error why = error.within("cannot arm the markers in " + file_->origin.path);
  if (context_.emitter.ready_ns() || reason != GapReason::refused) {
    postpone(attachment, State::refused, reason, why);
  } else if (!context_.early_refusal) {
    context_.early_refusal = why;
  }
}

void ArmedFile::postpone(Attachment& attachment, State state, GapReason reason, Error why) {
  const std::uint64_t now = context_.clock.now();
  open_gap(attachment, reason, std::move(why));
  attachment.state = state;
  attachment.retry_ns = next_try(attachment.wanted_ns, now);
  context_.retry_ns = std::min(context_.retry_ns, attachment.retry_ns);
}

// A gap for another reason ends where this one begins.
void ArmedFile::open_gap(Attachment& attachment, GapReason reason, Error why) {
  if (!attachment.in_use || (attachment.gap && attachment.reason == reason)) return;
  const std::uint64_t since = attachment.gap ? context_.clock.now() : attachment.covered_ns;
  attachment.gap = context_.emitter.gaps().begin(gap_of(attachment, reason, std::move(why), since));
  attachment.reason = reason;
}

// An open gap says enough, and a held process has run nothing.
void ArmedFile::report_too_brief(const Attachment& attachment) {
  if (attachment.gap || !attachment.since) return;
  context_.emitter.gaps().add(
      gap_of(attachment, GapReason::too_brief,
             {file_->origin.path + " ran too briefly to be armed, so its hits are missing",
              "name the file with --binary"},
             *attachment.since));
}

bool ArmedFile::report_late(Attachment& attachment, Since since) {
  if (!since || *since >= attachment.covered_ns) return false;
  context_.emitter.gaps().add(
      gap_of(attachment, GapReason::late, {file_->origin.path + " could run before it was armed"},
             *since),
      attachment.covered_ns);
  attachment.covered_ns = *since;
  return true;
}

emit::Gap ArmedFile::gap_of(const Attachment& attachment, GapReason reason, Error why,
                            std::uint64_t since) const {
  emit::Gap gap{reason, file_->origin.path, std::move(why), since};
  if (attachment.process) gap.process = attachment.process->view();
  return gap;
}

event::Armed ArmedFile::describe(const Attachment& attachment) const {
  event::Armed armed{file_->origin.path, file_->content.build_id,
                     static_cast<std::uint32_t>(plan_.probes.size())};
  if (attachment.process) armed.process = attachment.process->view();
  return armed;
}

void ArmedFile::clean_children_of(Pid parent) {
  const auto found = attachments_.find(parent);
  if (found == attachments_.end() || found->second.state != State::linked) return;
  context_.links.clean_strays(lease_.descriptor(), plan_.probes, parent);
}

void ArmedFile::mark_used(Pid pid) {
  const auto found = attachments_.find(pid);
  if (found != attachments_.end()) found->second.used_ns = context_.clock.now();
}

void ArmedFile::detach_unused_since(std::uint64_t time) {
  std::vector<Pid> unused;
  for (const auto& [pid, attachment] : attachments_) {
    if (attachment.used_ns < time) unused.push_back(pid);
  }
  for (const Pid pid : unused) detach(pid);
}

void ArmedFile::detach(Pid pid) {
  auto node = attachments_.extract(pid);
  if (!node) return;
  Attachment& attachment = node.mapped();
  if (attachment.state == State::linked) context_.links.remove(std::move(attachment.link));
  if (attachment.was_linked()) {
    context_.emitter.emit(context_.clock.now(), event::Detach{describe(attachment)});
  }
}

void ArmedFile::detach_all() {
  while (!attachments_.empty()) detach(attachments_.begin()->first);
}

void ArmedFile::unlink_all() {
  for (auto& [pid, attachment] : attachments_) {
    attachment.retry_ns = UINT64_MAX;
    if (attachment.state != State::linked) continue;
    context_.links.remove(std::move(attachment.link));
    attachment.state = State::unlinked;
  }
  lease_ = {};
}

void ArmedFile::adopt(Plan plan, std::vector<emit::OpenGap>& old_gaps) {
  const auto cause = [](const Plan::Flaw& flaw) { return flaw.why.cause; };
  if (!std::ranges::equal(plan.flaws, plan_.flaws, {}, cause, cause)) {
    std::ranges::move(std::exchange(flaws_, {}), std::back_inserter(old_gaps));
  }
  const bool same_links = plan.scope == plan_.scope && plan.probes == plan_.probes &&
                          plan.spares_others == plan_.spares_others;
  const bool was_file_wide = attachments_.contains(0);
  if (!same_links) {
    for (auto& [pid, attachment] : attachments_) old_gaps.push_back(std::move(attachment.gap));
    detach_all();
  }
  plan_ = std::move(plan);
  if (plan_.probes.empty()) lease_ = {};
  if (was_file_wide && plan_.scope == Scope::file) arm_ahead(nullptr);
}

bool ArmedFile::is_being_overwritten() {
  if (lease_.is_denied()) static_cast<void>(lease_.take(*file_));
  return lease_.is_being_overwritten(*file_);
}

}  // namespace proctap::attach
