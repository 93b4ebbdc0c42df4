// Follows which files each target has mapped as code, and tells Attachments of each. What keeps one
// process from being armed, though its file can be, is a gap that is held here.
//
// Mappings come from perf's side band and processes from the ring, and the two are not in step. So
// a process's mapping events wait in a queue, and the ring's records say how far they apply: never
// past an exec that the ring has yet to tell of, since that may have ended its time as a target.
// Where the side band has lost something or cannot be had, /proc/PID/maps is read instead.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "attach/attachments.h"
#include "attach/code_files.h"
#include "attach/mapping_queue.h"
#include "attach/regions.h"

namespace proctap::attach {

using process::Target;

class AddressSpaces {
 public:
  AddressSpaces(const Options& options, const process::ProcessTable& processes,
                kernel::SideBand& side_band, CodeFiles& files, Attachments& attachments,
                const Clock& clock, emit::Emitter& emitter)
      : options_(options),
        processes_(processes),
        queue_(side_band, processes, clock),
        files_(files),
        attachments_(attachments),
        clock_(clock),
        emitter_(emitter) {}

  // After a change of the options. Mappings are followed only while any site is chosen.
  void configure();
  // The targets that a reload finds wait for its plans: the old ones could give each its own link.
  void begin_reload() { reloading_ = true; }
  // Arms what every target has mapped.
  void end_reload();
  // A held command runs no code that has not been seen, so its files are never late.
  void set_held(bool held) { held_ = held; }
  // The hold goes on, but not for this process or its later children.
  void let_go(Pid pid) { let_go_.insert(pid); }
  // For a held process: where it has armed code, and where it had some that may have been replaced.
  std::vector<Region> armed_regions_ever(Pid pid);
  // It runs a copy of that file's code, until it ends or makes an exec.
  void on_copied_code(Pid pid, const std::string& file);

  // Queue after reading the ring's position, and apply after draining up to it.
  void queue_events() { queue_.fill(); }
  void queue_last_events() { queue_.fill(true); }
  void apply_events();
  [[nodiscard]] bool has_events_of(Pid pid) const { return queue_.has_events_of(pid); }
  // Whether the last events were all about processes that are no targets.
  [[nodiscard]] bool heard_only_strangers() const { return only_strangers_; }

  // The root directory of a live target that maps the file.
  [[nodiscard]] std::optional<std::string> root_for(const CodeFile& file) const;

  // It has what the process had mapped at that time; null if nothing is known.
  std::shared_ptr<const stacks::CodeMap> code_at(const Target& process, std::uint64_t time);

  // The ring's news. A process that is `present` may have been a target from `since` on.
  void on_present(const Target& process, std::uint64_t time, std::uint64_t since);
  void on_fork(const Target& child, const Target* parent, std::uint64_t time);
  void on_stray_child(Pid parent, Pid child) { attachments_.on_stray_child(parent, child); }
  void on_exec(const Target& process, std::uint64_t time, bool leader_replaced);
  void on_leader_exit(const Target& process, std::uint64_t time);
  void on_exit(const Target& process, std::uint64_t time);

  // The file was disarmed at `since`. The processes that map it are soon read again.
  void on_overwritten(const CodeFile& file, std::uint64_t since);
  // Reads the processes that are due for that. Returns when to call it again.
  std::uint64_t retry();

  // Without the side band, only this tells of new mappings.
  void poll(bool held);
  // Call it once a second, after a drain.
  void drop_stale_events();
  // Those of `uses` whose file is still mapped, be it by a target that the ring has yet to
  // announce.
  std::vector<Attachments::Use> still_in_use(std::vector<Attachments::Use> uses,
                                             std::span<const Pid> unannounced = {});

 private:
  using OpenGaps = std::map<std::pair<GapReason, std::string>, emit::OpenGap>;  // and the file
  struct Space {
    std::shared_ptr<const Regions> regions{};  // shared with a child until either maps something
    OpenGaps gaps{};
    std::uint64_t unmapped_ns = 0;  // when `regions` last lost a file that has sites
    Regions armed_while_held{};
    std::map<std::string, emit::OpenGap> copies{};  // that the hold has seen made, by file
  };
  struct Retry {
    std::uint64_t since_ns = 0, due_ns = 0;
  };
  // One change to a process's space, while it is being made.
  struct Update {
    const Target& process;
    Exposure exposure;
    Regions regions{};
    OpenGaps earlier_gaps{};  // these end with the update, unless it finds them again
    bool was_late = false;
  };

  [[nodiscard]] bool is_held(const Target& process) const;
  [[nodiscard]] Since late_since(const Target& process, std::uint64_t time) const;
  [[nodiscard]] const Regions& regions_of(Pid pid) const;
  void apply(const Target& process, std::uint64_t until);
  bool read(const Target& process, Since since);
  void read_new(const Target& process, std::uint64_t time);
  void read_all(Since since);
  void add(Update& update, const target::Mapping& mapping, const Result<SharedFile>& at_path,
           Since mapped_ns);
  void add_region(Update& update, const target::Mapping& mapping, const SharedFile& file,
                  Since mapped_ns) const;
  void on_unopened(Update& update, const target::Mapping& mapping, Since mapped_ns,
                   const Error& error);
  void report_too_brief(const Update& update, const target::Mapping& mapping);
  void check_protection(Update& update, const target::Mapping& mapping, const Plan& plan);
  void check_second_copy(Update& update, const target::Mapping& mapping, const CodeFile& file,
                         const Plan& plan);
  void check_copied_code(Update& update, std::span<const target::Mapping> mappings);
  void open_gap(Update& update, GapReason reason, const std::string& file, Error why);
  void retry_later(Pid pid, std::uint64_t since);
  void store(Update& update, std::uint64_t time);
  Since on_news_lost(const Target& process, std::uint64_t time);
  void read_unheard(const Target& process, std::uint64_t time);
  void arm_named(const Target& process);
  bool still_maps(Pid pid, const CodeFile& file);

  const Options& options_;
  const process::ProcessTable& processes_;
  MappingQueue queue_;
  CodeFiles& files_;
  Attachments& attachments_;
  const Clock& clock_;
  emit::Emitter& emitter_;

  std::unordered_map<Pid, Space> spaces_;
  std::map<Pid, Retry> retries_;
  emit::OpenGap polling_;
  std::uint64_t polled_ns_ = 0, stale_before_ns_ = 0, dropped_before_ns_ = 0;
  bool reloading_ = false;
  std::unordered_set<Pid> let_go_;
  bool held_ = false;
  bool only_strangers_ = false;
};

}  // namespace proctap::attach
