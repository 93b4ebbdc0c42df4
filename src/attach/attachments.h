// Which files are armed, for whom, and until when. Through its ArmedFiles it owns every plan, lease
// and link. A file with sites is here from when it is first planned until nothing has used it for a
// while. This class knows nothing of who maps what, and calls nothing that does: AddressSpaces
// tells it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "attach/armed_file.h"
#include "attach/stray_children.h"

namespace proctap::attach {

class Attachments {
 public:
  // A file and a process that it is armed for. A `pid` of 0 is any process.
  struct Use {
    SharedFile file;
    Pid pid = 0;
  };
  // Other markers, tried on the files that are known.
  struct Replan {
    Planner planner;
    std::map<SharedFile, Plan> plans{};
  };

  Attachments(Planner planner, ArmingContext context)
      : planner_(std::move(planner)), context_(std::move(context)) {}

  [[nodiscard]] const Planner& planner() const { return planner_; }

  // Plans the file without arming it. Null if none of its sites is chosen.
  const Plan* plan(const SharedFile& file);
  // The process has the file mapped. Returns whether that shows the file to be armed late.
  bool use(const SharedFile& file, const Identity& process, Exposure exposure);
  // Leaves the file armed for as long as it stays at its path.
  void keep(const CodeFile& file);

  // These are armed before any process maps them, and stay so.
  void set_named(const std::vector<SharedFile>& files);
  // Arms those of them that are armed process by process.
  void use_named(const Identity& process);

  // A process's links die with its leader thread. This makes them anew.
  void relink(const Identity& process, Since since);
  // A fresh mapping is not relocated, so a link that had to wait for that must go. An exec makes
  // all of a process's mappings fresh, and after lost news any of them may be.
  void on_fresh_mapping(const CodeFile& file, Pid pid, std::uint64_t time);
  void on_fresh_inode(std::uint64_t inode, Pid pid, std::uint64_t time);  // of an unopened file
  void on_all_fresh(Pid pid);
  void on_exit(Pid pid);
  // A target has forked a child that is none.
  void on_stray_child(Pid parent, Pid child) { strays_.add(parent, child, context_.clock.now()); }

  // Tries again the attachments that are due, and cleans stray children. Returns when to call it
  // again.
  std::uint64_t retry();
  [[nodiscard]] bool is_retry_due() const { return context_.retry_ns <= context_.clock.now(); }
  // Links those whose process has relocated its file by now. True while any may soon.
  bool link_relocated();

  // Disarms the files that are being, or have been, overwritten, and returns them.
  std::vector<SharedFile> disarm_overwritten();

  // Releasing takes two steps. The caller passes back those of releasable() that are still in use,
  // and what has not been for a while is disarmed.
  [[nodiscard]] std::vector<Use> releasable() const;
  void release_all_but(const std::vector<Use>& used);

  // Changes nothing yet, and fails if the planner does not fit the files.
  [[nodiscard]] Result<Replan> try_planner(Planner planner) const;
  // Call it in a handover, and use() all that is mapped before that ends. Returns the gaps that end
  // with the old plans.
  std::vector<emit::OpenGap> adopt(Replan replan);

  // Removes every link at once, for good. The events wait for report_unlinked().
  void unlink_all();
  void report_unlinked();

  [[nodiscard]] std::uint64_t armed_sites() const;
  [[nodiscard]] std::vector<Pid> linked_pids() const;
  [[nodiscard]] const std::optional<Error>& early_refusal() const { return context_.early_refusal; }

 private:
  struct Entry {
    ArmedFile armed;
    bool named = false;
    bool stays_while_at_its_path = false;

    [[nodiscard]] bool is_releasable() const;
  };
  using Inode = std::pair<std::uint64_t, std::uint64_t>;  // its device and its number

  Entry* chosen_entry(const SharedFile& file);
  void clean_stray_children();

  Planner planner_;
  ArmingContext context_;
  std::unordered_map<const CodeFile*, Entry> entries_;
  std::set<FileStamp> released_;
  std::set<Pid> hosts_with_markers_;            // their plugins need no stand-ins
  std::map<Inode, std::uint64_t> overwritten_;  // lately, and when
  StrayChildren strays_;
};

}  // namespace proctap::attach
