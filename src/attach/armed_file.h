// One file that has sites: its plan, its lease, and an attachment for each scope that wants it.
#pragma once

#include <map>
#include <vector>

#include "attach/attachment.h"
#include "attach/lease.h"
#include "attach/planner.h"
#include "kernel/inodes.h"

namespace proctap::attach {

using process::Identity;
using target::Pid;

// A process has the file mapped.
struct Exposure {
  Since since{};
  bool is_reported = false;  // a gap covers the time from `since` until now already
};

// What all armed files share.
struct ArmingContext {
  kernel::Links& links;
  kernel::Inodes& inodes;
  hits::MarkerTable& table;
  const Clock& clock;
  emit::Emitter& emitter;
  std::optional<Error> early_refusal{};  // one before `ready` is an error, and no gap
  std::uint64_t retry_ns = UINT64_MAX;   // no attachment is due before this
  bool run_is_over = false;
};

class ArmedFile {
 public:
  // For a second after `overwritten_ns`, a writer is waited for even while the file is in use.
  ArmedFile(SharedFile file, Plan plan, std::uint64_t overwritten_ns, ArmingContext& context)
      : file_(std::move(file)),
        plan_(std::move(plan)),
        overwritten_ns_(overwritten_ns),
        context_(context) {}

  [[nodiscard]] const SharedFile& file() const { return file_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  // By pid; under 0, the one for the whole file.
  [[nodiscard]] const std::map<Pid, Attachment>& attachments() const { return attachments_; }

  // Returns whether this has shown the file to be armed late.
  bool use(const Identity& process, Exposure exposure);
  // `process` is null for the whole file.
  void arm_ahead(const Identity* process);
  // Tries the attachments that are due, and with `relocations` all that wait for one.
  void retry(bool relocations);
  void clean_children_of(Pid parent);

  void mark_used(Pid pid);
  void detach_unused_since(std::uint64_t time);
  void detach(Pid pid);
  void detach_all();
  // Removes the links, and leaves their events to detach_all().
  void unlink_all();
  // Call it in a handover. The gaps that end with the old plan are moved to `old_gaps`.
  void adopt(Plan plan, std::vector<emit::OpenGap>& old_gaps);

  // Also takes a lease that could not be had before.
  bool is_being_overwritten();

 private:
  using State = Attachment::State;

  Attachment& attachment_for(const Identity* process);
  void try_link(Attachment& attachment);
  bool must_wait_for_writer(const Attachment& attachment, Lease::State lease);
  Result<kernel::Link> make_link(const Attachment& attachment);
  void on_linked(Attachment& attachment, kernel::Link link);
  void refuse(Attachment& attachment, GapReason reason, const Error& error);
  void postpone(Attachment& attachment, State state, GapReason reason, Error why);
  void open_gap(Attachment& attachment, GapReason reason, Error why);
  void report_too_brief(const Attachment& attachment);
  bool report_late(Attachment& attachment, Since since);
  [[nodiscard]] emit::Gap gap_of(const Attachment& attachment, GapReason reason, Error why,
                                 std::uint64_t since) const;
  [[nodiscard]] event::Armed describe(const Attachment& attachment) const;

  SharedFile file_;
  Plan plan_;
  std::uint64_t overwritten_ns_;
  ArmingContext& context_;
  Lease lease_;
  std::map<Pid, Attachment> attachments_;
  std::vector<emit::OpenGap> flaws_;  // those of the plan, from its first use
};

}  // namespace proctap::attach
