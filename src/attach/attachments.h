// Which files are armed, for whom, and until when. It owns every plan, lease and link.
//
// A file with sites has an entry from when it is first planned until nothing has used it for a
// while. An entry has one attachment for each scope in which it is wanted: one for the whole file,
// or one for each process. An attachment moves through these states:
//
//   use() --> awaiting_relocation --> linked --> unlinked --> (gone, with `detach`)
//     |                |                ^  \___________________^
//     |                +--> refused     |
//     +---------------------------------+
//
// It knows nothing of who maps what, and calls nothing that does: AddressSpaces tells it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "attach/lease.h"
#include "attach/planner.h"
#include "base/clock.h"
#include "process/process_table.h"

namespace proctap::attach {

using process::Identity;
using target::Pid;

// The moment from which a process could hit a site; none if it has been held since.
using Since = std::optional<std::uint64_t>;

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

  Attachments(Planner planner, kernel::Links& links, hits::MarkerTable& table, const Clock& clock,
              emit::Emitter& emitter)
      : planner_(std::move(planner)),
        links_(links),
        table_(table),
        clock_(clock),
        emitter_(emitter) {}

  [[nodiscard]] const Planner& planner() const { return planner_; }

  // Plans the file without arming it. Returns whether it has a chosen site.
  bool plan(const SharedFile& file) { return chosen_entry(file) != nullptr; }
  // The process has the file mapped.
  void use(const SharedFile& file, const Identity& process, Since since);
  // Leaves the file armed for as long as it stays at its path.
  void keep(const CodeFile& file);

  // These are armed before any process maps them, and stay so.
  void set_named(const std::vector<SharedFile>& files);
  // Arms those of them that are armed process by process.
  void use_named(const Identity& process);

  // A process's links die with its leader thread. This makes them anew.
  void relink(const Identity& process, Since since);
  // An exec undoes relocation, so the links that had to wait for it must go.
  void on_exec(Pid pid);
  void on_exit(Pid pid);

  // Links the attachments whose process has relocated its file by now. True while any may soon.
  bool link_relocated();

  // Disarms the files that are being, or have been, overwritten, and returns them.
  std::vector<SharedFile> disarm_overwritten();

  // Releasing takes two steps. The caller passes back those of releasable() that are still in use,
  // and what has not been for a while is disarmed.
  [[nodiscard]] std::vector<Use> releasable() const;
  void release_all_but(const std::vector<Use>& used);

  // Changes nothing yet, and fails if the planner does not fit the files.
  [[nodiscard]] Result<Replan> try_planner(Planner planner) const;
  // Call it in a handover, and use() all that is mapped before that ends.
  void adopt(Replan replan);

  // Removes every link at once, for good. The events wait for report_unlinked().
  void unlink_all();
  void report_unlinked();

  [[nodiscard]] std::uint64_t armed_sites() const;
  [[nodiscard]] std::vector<Pid> linked_pids() const;
  // A refusal before `ready`, which is an error. Later ones are warnings.
  [[nodiscard]] const std::optional<Error>& early_refusal() const { return early_refusal_; }

 private:
  struct Attachment {
    enum class State : std::uint8_t { awaiting_relocation, linked, refused, unlinked };

    State state = State::refused;
    std::optional<Identity> process{};  // none for the whole file
    kernel::Link link{};                // while it is linked
    Since since{};                      // while it awaits relocation
    std::uint64_t used_ns = 0;
  };
  using State = Attachment::State;
  using ByPid = std::map<Pid, Attachment>;  // under 0, the one for the whole file

  struct Entry {
    enum class Stay : std::uint8_t { while_used, while_at_its_path };

    SharedFile file;
    Plan plan{};
    Stay stay = Stay::while_used;
    bool named = false;
    Lease lease{};
    ByPid attachments{};
  };

  Entry* chosen_entry(const SharedFile& file);
  void arm_ahead(Entry& entry, const Identity* process);
  void arm(Entry& entry, const Identity* process, Since since);
  void link(Entry& entry, Attachment& attachment, Since since);
  Result<kernel::Link> make_link(Entry& entry, const Attachment& attachment);
  void warn_too_brief(const Entry& entry, Since since);
  ByPid::iterator detach(Entry& entry, ByPid::iterator position);
  void detach(Entry& entry, Pid pid);
  void detach_all(Entry& entry);
  [[nodiscard]] static bool is_releasable(const Entry& entry);
  static event::Armed describe(const Entry& entry, const Attachment& attachment);

  Planner planner_;
  kernel::Links& links_;
  hits::MarkerTable& table_;
  const Clock& clock_;
  emit::Emitter& emitter_;

  std::unordered_map<const CodeFile*, Entry> entries_;
  std::set<FileStamp> released_;
  std::optional<Error> early_refusal_;
  bool ended_ = false;
};

}  // namespace proctap::attach
