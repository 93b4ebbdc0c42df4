#include "attach/address_spaces.h"

#include <algorithm>

namespace proctap::attach {
namespace {

// Between two calls of refresh(), which a stalled sink can put off for ever.
constexpr std::size_t kMostEvents = 16384;

}  // namespace

void AddressSpaces::configure() {
  if (!options_.chooses_sites()) {
    source_ = Source::none;
    side_band_.close();
    queues_.clear();
    regions_.clear();
  } else if (source_ != Source::side_band) {
    const Result<> opened = side_band_.open();
    source_ = opened ? Source::side_band : Source::polling;
    if (!opened) emitter_.warn(opened.error());
    queued_ns_ = refreshed_ns_ = clock_.now();
  }
}

void AddressSpaces::queue_events() {
  if (source_ != Source::side_band) return;
  const std::uint64_t previous = std::exchange(queued_ns_, clock_.now());
  std::vector<kernel::MappingEvent> events;
  if (!side_band_.read(events) && !events_lost_since_) events_lost_since_ = previous;
  events_kept_ += events.size();
  if (events_kept_ > kMostEvents) {
    // Those of a target that the ring has yet to announce are then read from /proc.
    std::erase_if(queues_, [&](const auto& entry) { return !processes_.find(entry.first); });
    events_kept_ = 0;
  }
  for (kernel::MappingEvent& event : events) {
    if (with_news_.empty() || with_news_.back() != event.pid) with_news_.push_back(event.pid);
    // The CPUs' buffers are read one after another, so an event can come after a later one.
    auto& queue = queues_[event.pid];
    const auto place = std::ranges::upper_bound(queue, event.time, {}, &kernel::MappingEvent::time);
    queue.insert(place, std::move(event));
  }
}

void AddressSpaces::apply_events() {
  only_strangers_ = !with_news_.empty();
  for (const Pid pid : std::exchange(with_news_, {})) {
    const Target* process = processes_.find(pid);
    if (process == nullptr) continue;
    only_strangers_ = false;
    apply(*process, UINT64_MAX);
  }
  if (events_lost_since_) read_all(std::exchange(events_lost_since_, {}));
}

void AddressSpaces::apply(const Target& process, std::uint64_t until) {
  const Pid pid = process.identity.pid;
  const auto found = queues_.find(pid);
  if (found == queues_.end()) return;
  auto& queue = found->second;
  const auto end = std::ranges::find_if(
      queue, [&](const auto& event) { return event.is_exec || event.time > until; });
  if (end == queue.begin()) return;
  Regions regions = regions_of(pid);
  for (auto event = queue.begin(); event != end; ++event) {
    add(process, regions, event->mapping, late_since(process, event->time));
  }
  store(pid, std::move(regions));
  queue.erase(queue.begin(), end);
  if (queue.empty()) queues_.erase(found);
}

void AddressSpaces::drop_events(Pid pid, std::uint64_t until) {
  const auto found = queues_.find(pid);
  if (found == queues_.end()) return;
  std::erase_if(found->second, [&](const auto& event) { return event.time <= until; });
  with_news_.push_back(pid);
}

Since AddressSpaces::late_since(const Target& process, std::uint64_t time) const {
  const Since ready = emitter_.ready_ns();
  if (!ready || !reloaded_ns_ || (held_ && process.launched)) return {};
  return std::max({time, *ready, *reloaded_ns_});
}

const Regions& AddressSpaces::regions_of(Pid pid) const {
  static const Regions none;
  const auto found = regions_.find(pid);
  return found != regions_.end() ? *found->second : none;
}

void AddressSpaces::store(Pid pid, Regions regions) {
  if (regions.all().empty()) {
    regions_.erase(pid);
  } else {
    regions_[pid] = std::make_shared<const Regions>(std::move(regions));
  }
}

std::shared_ptr<const hits::CodeMap> AddressSpaces::code_at(const Target& process,
                                                            std::uint64_t time) {
  apply(process, time);
  const auto found = regions_.find(process.identity.pid);
  return found != regions_.end() ? found->second : nullptr;
}

void AddressSpaces::add(const Target& process, Regions& regions, const target::Mapping& mapping,
                        Since since) {
  const Identity& identity = process.identity;
  const auto file = files_.mapped(identity.pid, mapping);
  if (!file) {
    if (target::is_mere_memory(mapping)) return;
    if (target::is_alive(identity.pid)) {
      emitter_.warn(file.error());
    } else if (since && !std::exchange(told_of_brief_process_, true)) {
      emitter_.warn({"a process ended before " + mapping.path +
                         " could be read, so any hits there are missing; this is said only once",
                     "name the file with --binary, by a path outside its container"});
    }
    return;
  }
  if (options_.explain && !std::exchange((*file)->explained, true) && !attachments_.plan(*file)) {
    emitter_.emit(
        clock_.now(),
        event::Match{identity.view(), false, {(*file)->origin.path}, "file has no such marker"});
  }
  attachments_.use(*file, identity, since);
  regions.map(mapping, *file);
}

void AddressSpaces::read(const Target& process, Since since) {
  const Pid pid = process.identity.pid;
  const auto mappings = target::read_mappings(pid);
  if (!mappings && target::is_alive(pid)) {
    emitter_.warn(mappings.error().within("the markers of a target cannot be armed"));
  }
  if (!mappings || mappings->empty()) return;  // its last hits may still need what is known
  Regions regions;
  for (const target::Mapping& mapping : *mappings) {
    if (mapping.executable) add(process, regions, mapping, since);
  }
  store(pid, std::move(regions));
}

void AddressSpaces::read_all(Since since) {
  if (source_ == Source::none) return;
  for (const auto& [pid, process] : processes_) {
    read(process, since ? late_since(process, *since) : since);
    attachments_.use_named(process.identity);
  }
}

void AddressSpaces::read_all_unless_watched() {
  if (source_ == Source::polling) read_all({});
}

void AddressSpaces::finish_program_start(const Target& process, bool runs_by_name) {
  attachments_.use_named(process.identity);
  if (!runs_by_name || !process.exe) return;
  for (const auto& [end, region] : regions_of(process.identity.pid).all()) {
    if (region.file->origin.path == process.exe->text) attachments_.keep(*region.file);
  }
}

void AddressSpaces::on_present(const Target& process, std::uint64_t time, bool runs_by_name) {
  if (source_ == Source::none) return;
  const Since since = late_since(process, process.identity.start_ns);
  drop_events(process.identity.pid, time);
  // It may have been announced before, and have made an exec whose record was lost.
  attachments_.relink(process.identity, since);
  read(process, since);
  finish_program_start(process, runs_by_name);
}

void AddressSpaces::on_fork(const Target& child, const Target* parent, std::uint64_t time) {
  if (source_ == Source::none) return;
  const Since since = late_since(child, time);
  drop_events(child.identity.pid, time);
  if (parent == nullptr) return read(child, since);
  apply(*parent, time);
  const auto inherited = regions_.find(parent->identity.pid);
  if (inherited == regions_.end()) return;
  const std::shared_ptr<const Regions> regions = inherited->second;
  regions_[child.identity.pid] = regions;
  for (const auto& [end, region] : regions->all()) {
    attachments_.use(region.file, child.identity, since);
  }
}

void AddressSpaces::on_exec(const Target& process, std::uint64_t time, bool leader_replaced,
                            bool runs_by_name) {
  if (source_ == Source::none) return;
  const Pid pid = process.identity.pid;
  regions_.erase(pid);
  attachments_.on_exec(pid);
  if (leader_replaced) attachments_.relink(process.identity, late_since(process, time));

  std::optional<std::uint64_t> began;
  if (const auto found = queues_.find(pid); found != queues_.end()) {
    for (const kernel::MappingEvent& event : found->second) {
      if (event.is_exec && event.time <= time) began = event.time;
    }
  }
  if (began) {
    drop_events(pid, *began);
    apply(process, time);
  } else {
    read(process, late_since(process, time));
  }
  finish_program_start(process, runs_by_name);
}

void AddressSpaces::on_leader_exit(const Target& process, std::uint64_t time) {
  attachments_.relink(process.identity, late_since(process, time));
}

void AddressSpaces::on_exit(const Target& process, std::uint64_t time) {
  // What it loaded last is armed for the next process that does, or else reported as missed.
  apply(process, time);
  attachments_.on_exit(process.identity.pid);
  regions_.erase(process.identity.pid);
}

void AddressSpaces::on_overwritten(const CodeFile& file) {
  for (const auto& [pid, regions] : regions_) {
    const Region* region = regions->find(file);
    if (region == nullptr) continue;
    interrupted_.emplace_back(pid, clock_.now());
    if (!target::still_mapped(pid, {region->start, region->end})) continue;
    emitter_.warn({file.origin.path +
                       " is being written while a target runs it, so it is disarmed for a moment",
                   "replace a file by renaming a new one over it"});
  }
}

void AddressSpaces::refresh() {
  const std::uint64_t previous = std::exchange(refreshed_ns_, clock_.now());
  for (const auto& [pid, since] : std::exchange(interrupted_, {})) {
    if (const Target* process = processes_.find(pid)) read(*process, since);
  }
  if (source_ == Source::side_band) {
    side_band_.add_cpus();
  } else {
    read_all(previous);
  }

  // An event from before the previous call is a stranger's, or waits for a record that was lost.
  std::vector<Pid> stale;
  for (const auto& [pid, queue] : queues_) {
    if (!queue.empty() && queue.front().time < previous) stale.push_back(pid);
  }
  for (const Pid pid : stale) {
    drop_events(pid, previous);
    if (const Target* process = processes_.find(pid)) read(*process, previous);
  }
  std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
  events_kept_ = 0;
}

bool AddressSpaces::still_maps(Pid pid, const CodeFile& file) {
  const Region* region = regions_of(pid).find(file);
  if (region == nullptr) return false;
  if (target::still_mapped(pid, {region->start, region->end})) return true;
  read(*processes_.find(pid), refreshed_ns_);
  return regions_of(pid).find(file) != nullptr;
}

// Nothing tells of an unmapping, so one user of each file is asked whether it still has it.
std::vector<Attachments::Use> AddressSpaces::still_in_use(std::vector<Attachments::Use> uses) {
  std::unordered_map<const CodeFile*, std::vector<Pid>> users;
  for (const auto& [pid, regions] : regions_) {
    for (const auto& [end, region] : regions->all()) users[region.file.get()].push_back(pid);
  }
  std::erase_if(uses, [&](const Attachments::Use& use) {
    if (use.pid != 0) return !still_maps(use.pid, *use.file);
    return std::ranges::none_of(users[use.file.get()],
                                [&](Pid pid) { return still_maps(pid, *use.file); });
  });
  return uses;
}

}  // namespace proctap::attach
