// The owner of everything between "a file is mapped" and "it is armed". Calls go only downward:
//
//   Arming --> NamedFiles ----------> CodeFiles --> a SiteSource
//     |                                  ^
//     +------> AddressSpaces ------------+
//     |              |
//     |              v
//     +------> Attachments --> Planner
//                    |
//                    v
//               ArmedFile --> Lease, kernel::Links
//
// NamedFiles and AddressSpaces find out which files are wanted: by path, and by what targets map.
// CodeFiles opens and reads each once. Attachments holds the links. A step that takes several of
// them, such as answering a writer or changing the markers, is here, in the order that it needs.
#pragma once

#include <span>
#include <string>

#include "attach/address_spaces.h"
#include "attach/named_files.h"
#include "process/selector.h"
#include "target/hold_question.h"

namespace proctap::attach {

class Arming {
 public:
  // All of these outlive it.
  struct Dependencies {
    const Options& options;
    const process::ProcessTable& processes;
    process::Selector& selector;
    hits::MarkerTable& table;
    kernel::Links& links;
    kernel::Inodes& inodes;
    kernel::SideBand& side_band;
    Poller& poller;
    const Clock& clock;
    emit::Emitter& emitter;
  };

  // `command_file` is empty without a command.
  Arming(const Dependencies& uses, Choice choice, SiteSource source, std::string command_file);

  // The news of processes and of their mappings goes here.
  AddressSpaces& address_spaces() { return spaces_; }
  [[nodiscard]] const Attachments& attachments() const { return attachments_; }

  // Plans the named files and those of the given pids, to find mistakes before anything is traced.
  Result<> check_files();
  // Arms what is at the named paths now.
  void look_at_paths();
  // For a command that is not held, which the ring announces only once it runs.
  void arm_ahead_for(const Identity& command) { attachments_.use_named(command); }
  // The last step before `ready`. Fails if the kernel has refused a link.
  Result<> finish_start();

  // None of these three needs the ring to be drained. The first two return when to call them again.
  // Disarms the files that a writer waits for, and tries again what has failed.
  std::uint64_t keep_armed();
  // That, and a look at the named paths if one is due.
  std::uint64_t follow_files();
  // Once a second. `unannounced` are the targets whose records still wait in the ring.
  void check_files_in_use(std::span<const Pid> unannounced);
  // For a moment when the command is held and the ring is drained.
  target::HoldAnswer arm_held_command(const target::HoldQuestion& question);

  // A reload: the first changes nothing, and the second follows the change of the options. A site
  // in both plans loses no hit and doubles none.
  Result<Attachments::Replan> try_options(const Options& options);
  void adopt(Attachments::Replan replan);

  // Removes every link at once, for good. The `detach` events wait for report_disarmed().
  void disarm();
  void report_disarmed() { attachments_.report_unlinked(); }

 private:
  void choose_functions(const FunctionQuery& query);
  Result<> check_mapped_files(std::span<const Pid> pids);
  bool disarm_overwritten();
  target::HoldNeed need_for_hold();

  const Dependencies uses_;
  CodeFiles files_;
  NamedFiles named_;
  Attachments attachments_;
  AddressSpaces spaces_;
};

}  // namespace proctap::attach
