// Follows which files each target has mapped as code, and tells Attachments of each.
//
// Mappings come from perf's side band and processes from the ring, and the two are not in step. So
// a process's mapping events wait in a queue, and the ring's records say how far they apply: never
// past an exec that the ring has yet to tell of, since that may have ended its time as a target.
// Where the side band has lost something or cannot be had, /proc/PID/maps is read instead.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "attach/attachments.h"
#include "attach/code_files.h"
#include "attach/regions.h"
#include "kernel/side_band.h"
#include "process/process_table.h"

namespace proctap::attach {

using process::Target;

class AddressSpaces {
 public:
  AddressSpaces(const Options& options, const process::ProcessTable& processes,
                kernel::SideBand& side_band, CodeFiles& files, Attachments& attachments,
                const Clock& clock, emit::Emitter& emitter)
      : options_(options),
        processes_(processes),
        side_band_(side_band),
        files_(files),
        attachments_(attachments),
        clock_(clock),
        emitter_(emitter) {}

  // After a change of the options. Mappings are followed only while any marker is chosen.
  void configure();
  // What the new options select is not late before end_reload().
  void begin_reload() { reloaded_ns_.reset(); }
  void end_reload() { reloaded_ns_ = clock_.now(); }
  // A held command runs no code that has not been seen, so its files are never late.
  void set_held(bool held) { held_ = held; }

  // Queue after reading the ring's position, and apply after draining up to it.
  void queue_events();
  void apply_events();
  // Whether the last events were all about processes that are no targets.
  [[nodiscard]] bool heard_only_strangers() const { return only_strangers_; }

  // What the process had mapped at that time; null if nothing is known.
  std::shared_ptr<const hits::CodeMap> code_at(const Target& process, std::uint64_t time);

  // The ring's news. `runs_by_name`: its executable matches --exe.
  void on_present(const Target& process, std::uint64_t time, bool runs_by_name);
  void on_fork(const Target& child, const Target* parent, std::uint64_t time);
  void on_exec(const Target& process, std::uint64_t time, bool leader_replaced, bool runs_by_name);
  void on_leader_exit(const Target& process, std::uint64_t time);
  void on_exit(const Target& process, std::uint64_t time);

  // The processes that map this disarmed file are read again at the next refresh().
  void on_overwritten(const CodeFile& file);

  // Reads what every target has mapped from /proc.
  void read_all(Since since);
  // For a moment when the command is held: without the side band, nothing else tells of its files.
  void read_all_unless_watched();

  // Reads the processes for which the events were not enough. Call it once a second, after a drain.
  void refresh();
  // Those of `uses` whose file is still mapped.
  std::vector<Attachments::Use> still_in_use(std::vector<Attachments::Use> uses);

 private:
  enum class Source : std::uint8_t { none, side_band, polling };

  [[nodiscard]] Since late_since(const Target& process, std::uint64_t time) const;
  [[nodiscard]] const Regions& regions_of(Pid pid) const;
  void apply(const Target& process, std::uint64_t until);
  void read(const Target& process, Since since);
  void add(const Target& process, Regions& regions, const target::Mapping& mapping, Since since);
  void store(Pid pid, Regions regions);
  void finish_program_start(const Target& process, bool runs_by_name);
  void drop_events(Pid pid, std::uint64_t until);
  bool still_maps(Pid pid, const CodeFile& file);

  const Options& options_;
  const process::ProcessTable& processes_;
  kernel::SideBand& side_band_;
  CodeFiles& files_;
  Attachments& attachments_;
  const Clock& clock_;
  emit::Emitter& emitter_;

  Source source_ = Source::none;
  // A child shares its parent's until either maps something.
  std::unordered_map<Pid, std::shared_ptr<const Regions>> regions_;
  std::unordered_map<Pid, std::vector<kernel::MappingEvent>> queues_;
  std::vector<Pid> with_news_;
  std::size_t events_kept_ = 0;
  std::vector<std::pair<Pid, std::uint64_t>> interrupted_;  // by a writer, since then
  std::optional<std::uint64_t> reloaded_ns_ = 0;            // none during a reload
  std::optional<std::uint64_t> events_lost_since_;
  std::uint64_t queued_ns_ = 0, refreshed_ns_ = 0;
  bool held_ = false;
  bool only_strangers_ = false;
  bool told_of_brief_process_ = false;
};

}  // namespace proctap::attach
