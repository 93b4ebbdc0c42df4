#include "attach/address_spaces.h"

#include <algorithm>
#include <set>

#include "attach/copied_code.h"
#include "attach/retry.h"

namespace proctap::attach {
namespace {

// A file's times are those of the kernel's last tick, and the slowest kernels tick 100 times a
// second.
constexpr std::uint64_t kFileTimeLag = 10 * kMillisecond;

Error copied_code_error(const std::string& file) {
  return {"a target runs a copy of the code of " + file + ", which has no probes",
          "turn off its use of huge pages for code"};
}

// Whether anonymous code has taken the place of part of a file that is still loaded, as for huge
// pages. The file's names still hold there.
bool is_copy_in_place(Pid pid, const kernel::MappingEvent& event, const Regions& regions) {
  const Region* region = event.is_anonymous() ? regions.under(event.mapping) : nullptr;
  if (region == nullptr) return false;
  const auto mappings = target::read_mappings(pid);
  return mappings && std::ranges::any_of(*mappings, [&](const target::Mapping& each) {
           return each.borders_anonymous_code && each.inode == region->file->stamp.inode &&
                  each.start <= region->end && region->start <= each.end;
         });
}

}  // namespace

void AddressSpaces::configure() {
  if (!options_.chooses_sites()) {
    queue_.close();
    spaces_.clear();
    retries_.clear();
    polling_ = {};
  } else if (!queue_.is_open()) {
    polled_ns_ = stale_before_ns_ = dropped_before_ns_ = clock_.now();
    const Result<> opened = queue_.open(options_.stack);
    polling_ = opened
                   ? emit::OpenGap()
                   : emitter_.gaps().begin({GapReason::unwatched, {}, opened.error(), polled_ns_});
  }
}

void AddressSpaces::end_reload() {
  reloading_ = false;
  if (options_.chooses_sites()) read_all({});
}

void AddressSpaces::apply_events() {
  const std::vector<Pid> with_news = queue_.take_news();
  only_strangers_ = !with_news.empty();
  for (const Pid pid : with_news) {
    const Target* process = processes_.find(pid);
    if (process == nullptr) continue;
    only_strangers_ = false;
    apply(*process, UINT64_MAX);
  }
  if (const Since since = queue_.take_loss()) {
    for (const auto& [pid, process] : processes_) on_news_lost(process, *since);
    read_all(since);
    emitter_.gaps().add({GapReason::unwatched,
                         {},
                         {"some news of new mappings was lost, in a flood of them or on a CPU "
                          "that came online; code that was gone again is not known"},
                         *since});
  }
}

bool AddressSpaces::is_held(const Target& process) const {
  return held_ && process.launched && !let_go_.contains(process.identity.pid);
}

std::vector<Region> AddressSpaces::armed_regions_ever(Pid pid) {
  const auto space = spaces_.find(pid);
  if (space == spaces_.end()) return {};
  Regions& armed = space->second.armed_while_held;
  for (const auto& [end, region] : regions_of(pid).all()) {
    if (attachments_.plan(region.file) == nullptr) continue;
    armed.map({region.start, region.end, region.offset}, region.file);
  }
  std::vector<Region> regions;
  for (const auto& [end, region] : armed.all()) regions.push_back(region);
  return regions;
}

void AddressSpaces::on_copied_code(Pid pid, const std::string& file) {
  const Target* process = processes_.find(pid);
  if (process == nullptr || spaces_[pid].copies.contains(file)) return;
  spaces_[pid].copies[file] =
      emitter_.gaps().begin({GapReason::copied_code, file, copied_code_error(file), clock_.now(),
                             process->identity.view()});
}

Since AddressSpaces::late_since(const Target& process, std::uint64_t time) const {
  const Since ready = emitter_.ready_ns();
  if (!ready || is_held(process)) return {};
  return std::max(time, *ready);
}

const Regions& AddressSpaces::regions_of(Pid pid) const {
  static const Regions none;
  const auto found = spaces_.find(pid);
  return found != spaces_.end() && found->second.regions ? *found->second.regions : none;
}

std::shared_ptr<const stacks::CodeMap> AddressSpaces::code_at(const Target& process,
                                                              std::uint64_t time) {
  apply(process, time);
  const auto found = spaces_.find(process.identity.pid);
  return found != spaces_.end() && found->second.regions ? found->second.regions->code_map()
                                                         : nullptr;
}

void AddressSpaces::apply(const Target& process, std::uint64_t until) {
  const Pid pid = process.identity.pid;
  const std::vector<kernel::MappingEvent> events = queue_.take(pid, until);
  const auto changes_nothing = [&](const kernel::MappingEvent& event) {
    const Regions& regions = regions_of(pid);
    return event.is_anonymous() && regions.under(event.mapping) == nullptr &&
           !regions.has_changed_since(event.time);
  };
  if (std::ranges::all_of(events, changes_nothing)) return;
  Update update{process, {}, regions_of(pid)};
  for (const kernel::MappingEvent& event : events) {
    update.exposure = {late_since(process, event.time)};
    if (!event.is_anonymous())
      add(update, event.mapping, files_.mapped(pid, event.mapping), event.time);
    if (options_.stack && !is_copy_in_place(pid, event, update.regions)) {
      update.regions.cover(event.mapping, event.time);
    }
  }
  // No event tells of a copy, and before it was armed the process had time to make one.
  if (update.was_late) {
    if (const auto mappings = target::read_mappings(pid)) check_copied_code(update, *mappings);
  }
  store(update, events.back().time);
}

// False if the process has ended. What is known of it then stays, since its last hits may need
// that.
bool AddressSpaces::read(const Target& process, Since since) {
  const Pid pid = process.identity.pid;
  const auto mappings = target::read_mappings(pid);
  if (mappings ? mappings->empty() : !target::is_alive(pid)) return false;

  Update update{process, {since}};
  if (const auto retry = retries_.find(pid); retry != retries_.end()) {
    // Its open gaps have covered the time since the failure.
    const std::uint64_t failed_ns = retry->second.since_ns;
    update.exposure = {std::min(failed_ns, since.value_or(failed_ns)), since >= failed_ns};
    retries_.erase(retry);
  }
  if (!mappings) {
    open_gap(update, GapReason::refused, {},
             mappings.error().within("the markers of a target cannot be armed"));
    retry_later(pid, update.exposure.since.value_or(clock_.now()));
    return true;
  }
  update.earlier_gaps = std::exchange(spaces_[pid].gaps, {});
  MappedFiles files(files_, pid);
  for (const target::Mapping& mapping : *mappings) {
    if (mapping.executable) add(update, mapping, files.of(mapping), {});
  }
  check_copied_code(update, *mappings);
  if (options_.stack) update.regions.succeed(regions_of(pid), clock_.now());
  store(update, clock_.now());
  return true;
}

// For a process whose mappings from that time on no event tells of.
void AddressSpaces::read_new(const Target& process, std::uint64_t time) {
  const Since since = late_since(process, time);
  if (read(process, since) || !since) return;
  emitter_.gaps().add({GapReason::too_brief,
                       {},
                       {"the process ended before its mappings could be read"},
                       *since,
                       process.identity.view()});
}

// Any of the process's mappings may be fresh. Returns since when that can have cost hits.
Since AddressSpaces::on_news_lost(const Target& process, std::uint64_t time) {
  const Since since = late_since(process, time);
  if (since) attachments_.on_all_fresh(process.identity.pid);
  return since;
}

// For a process some of whose events from that time on have been lost.
void AddressSpaces::read_unheard(const Target& process, std::uint64_t time) {
  const Since since = on_news_lost(process, time);
  read(process, since);
  if (!since) return;
  emitter_.gaps().add({GapReason::unwatched,
                       {},
                       {"some news of the process's mappings was lost"},
                       *since,
                       process.identity.view()});
}

void AddressSpaces::read_all(Since since) {
  for (const auto& [pid, process] : processes_) {
    read(process, since ? late_since(process, *since) : since);
    arm_named(process);
  }
}

// `mapped_ns` is known only if an event has told of the mapping.
void AddressSpaces::add(Update& update, const target::Mapping& mapping,
                        const Result<SharedFile>& at_path, Since mapped_ns) {
  const Identity& identity = update.process.identity;
  if (!at_path) return on_unopened(update, mapping, mapped_ns, at_path.error());
  const bool may_be_older =
      !mapped_ns || emitter_.unix_ns(*mapped_ns) - std::int64_t{kSecond} <
                        static_cast<std::int64_t>((*at_path)->stamp.changed_ns);
  const auto version =
      may_be_older ? files_.version_mapped(identity.pid, mapping, *at_path) : at_path;
  if (!version) return on_unopened(update, mapping, mapped_ns, version.error());
  const SharedFile& file = *version;
  if (!file) {
    if (attachments_.plan(*at_path) == nullptr) return;
    return open_gap(update, GapReason::replaced, mapping.path,
                    copied_up_error().within("cannot arm the markers in " + mapping.path));
  }
  // A file that has been rewritten since does not show what the process ran.
  const bool is_newer =
      mapped_ns && (static_cast<std::int64_t>(file->stamp.changed_ns + kFileTimeLag) >
                        emitter_.unix_ns(*mapped_ns) ||
                    file->stamp.size <= mapping.offset);
  if (is_newer && !attachments_.plan(file) && !target::may_still_map(identity.pid, mapping)) {
    return report_too_brief(update, mapping);
  }
  if (file->unreadable) open_gap(update, GapReason::refused, file->origin.path, *file->unreadable);
  if (options_.explain && !std::exchange(file->explained, true) && !attachments_.plan(file)) {
    emitter_.emit(
        clock_.now(),
        event::Match{identity.view(), false, {file->origin.path}, "file has no such marker"});
  }
  if (mapped_ns) attachments_.on_fresh_mapping(*file, identity.pid, *mapped_ns);
  update.was_late |= attachments_.use(file, identity, update.exposure);
  if (const Plan* plan = file->has_sites() ? attachments_.plan(file) : nullptr) {
    check_protection(update, mapping, *plan);
    check_second_copy(update, mapping, *file, *plan);
  }
  add_region(update, mapping, file, mapped_ns);
}

// Only stacks need to know what was at an address before.
void AddressSpaces::add_region(Update& update, const target::Mapping& mapping,
                               const SharedFile& file, Since mapped_ns) const {
  update.regions.map(mapping, file, options_.stack ? mapped_ns : Since());
}

void AddressSpaces::on_unopened(Update& update, const target::Mapping& mapping, Since mapped_ns,
                                const Error& error) {
  if (target::is_mere_memory(mapping)) return;
  const Identity& identity = update.process.identity;
  const SharedFile likely = files_.likely(mapping);
  if (likely) add_region(update, mapping, likely, mapped_ns);
  // may_still_map() reads all mappings, so one look at a process asks it only once for each file.
  if (!mapped_ns && spaces_[identity.pid].gaps.contains({GapReason::refused, mapping.path}) &&
      retries_.contains(identity.pid)) {
    return;
  }
  if (target::may_still_map(identity.pid, mapping)) {
    // The retry will not know that the mapping is fresh.
    if (mapped_ns) attachments_.on_fresh_inode(mapping.inode, identity.pid, *mapped_ns);
    open_gap(update, GapReason::refused, mapping.path, error);
    retry_later(identity.pid, update.exposure.since.value_or(clock_.now()));
  } else {
    report_too_brief(update, mapping);
  }
}

void AddressSpaces::report_too_brief(const Update& update, const target::Mapping& mapping) {
  if (const Since since = update.exposure.since) {
    emitter_.gaps().add({GapReason::too_brief,
                         mapping.path,
                         {"a process was done with " + mapping.path +
                              " before it could be read, so any hits there are missing",
                          "name the file with --binary, by a path outside its container"},
                         *since,
                         update.process.identity.view()});
  }
}

// The kernel puts no breakpoint in code that is shared or writable, and does not say so.
void AddressSpaces::check_protection(Update& update, const target::Mapping& mapping,
                                     const Plan& plan) {
  if (!mapping.shared && !mapping.writable) return;
  const auto is_inside = [&](const kernel::Probe& probe) { return mapping.covers(probe.offset); };
  if (std::ranges::none_of(plan.probes, is_inside)) return;
  open_gap(update, GapReason::refused, mapping.path,
           {"a target maps the code of " + mapping.path +
                (mapping.shared ? " as shared" : " as writable") +
                ", where the kernel sets no breakpoints",
            "map it private and read-only"});
}

// The kernel raises a semaphore only in the first copy of a file that a process has loaded.
void AddressSpaces::check_second_copy(Update& update, const target::Mapping& mapping,
                                      const CodeFile& file, const Plan& plan) {
  if (std::ranges::none_of(plan.probes, &kernel::Probe::semaphore_offset)) return;
  for (const auto& [end, region] : update.regions.all()) {
    if (region.file.get() == &file && region.offset == mapping.offset &&
        region.start != mapping.start &&
        target::still_mapped(update.process.identity.pid, {region.start, region.end})) {
      return open_gap(update, GapReason::semaphore, file.origin.path,
                      {file.origin.path + " is loaded twice in one process, and the kernel raises "
                                          "its semaphores in only one copy",
                       "load a copy of the file for each"});
    }
  }
}

void AddressSpaces::check_copied_code(Update& update, std::span<const target::Mapping> mappings) {
  std::set<std::uint64_t> checked;
  for (const target::Mapping& mapping : mappings) {
    if (!mapping.borders_anonymous_code || !checked.insert(mapping.inode).second) continue;
    if (spaces_[update.process.identity.pid].copies.contains(mapping.path)) continue;
    const auto file = files_.mapped(update.process.identity.pid, mapping);
    const Plan* plan = file ? attachments_.plan(*file) : nullptr;
    if (plan == nullptr || !has_lost_code(mappings, mapping, plan->probes)) continue;
    open_gap(update, GapReason::copied_code, mapping.path, copied_code_error(mapping.path));
  }
}

void AddressSpaces::open_gap(Update& update, GapReason reason, const std::string& file, Error why) {
  const Identity& identity = update.process.identity;
  emit::OpenGap& gap = spaces_[identity.pid].gaps[{reason, file}];
  if (!gap) gap = std::move(update.earlier_gaps[{reason, file}]);
  if (gap) return;
  gap = emitter_.gaps().begin({reason, file, std::move(why),
                               update.exposure.since.value_or(clock_.now()), identity.view()});
}

void AddressSpaces::retry_later(Pid pid, std::uint64_t since) {
  const std::uint64_t now = clock_.now();
  Retry& retry = retries_.try_emplace(pid, Retry{since, UINT64_MAX}).first->second;
  retry = {std::min(retry.since_ns, since),
           std::min(retry.due_ns, next_try(std::min(since, now), now))};
}

std::uint64_t AddressSpaces::retry() {
  const std::uint64_t now = clock_.now();
  std::vector<std::pair<Pid, std::uint64_t>> due;
  for (auto& [pid, retry] : retries_) {
    if (retry.due_ns > now) continue;
    due.emplace_back(pid, retry.since_ns);
    retry.due_ns = UINT64_MAX;  // it stays so if the process has ended
  }
  for (const auto& [pid, since] : due) read(*processes_.find(pid), since);
  std::uint64_t next = UINT64_MAX;
  for (const auto& [pid, retry] : retries_) next = std::min(next, retry.due_ns);
  return next;
}

void AddressSpaces::store(Update& update, std::uint64_t time) {
  const Pid pid = update.process.identity.pid;
  for (const auto& [end, region] : regions_of(pid).all()) {
    if (region.file->has_sites() && !update.regions.find(*region.file))
      spaces_[pid].unmapped_ns = time;
  }
  spaces_[pid].regions = update.regions.all().empty() && !update.regions.has_former()
                             ? nullptr
                             : std::make_shared<const Regions>(std::move(update.regions));
}

void AddressSpaces::arm_named(const Target& process) {
  attachments_.use_named(process.identity);
  if (!process.runs_by_name || !process.exe) return;
  for (const auto& [end, region] : regions_of(process.identity.pid).all()) {
    if (region.file->origin.path == process.exe->text) attachments_.keep(*region.file);
  }
}

void AddressSpaces::on_present(const Target& process, std::uint64_t time, std::uint64_t since) {
  if (!options_.chooses_sites()) return;
  queue_.drop(process.identity.pid, time);
  // Its fork was not heard of, so its parent may have been let go.
  if (!let_go_.empty()) let_go(process.identity.pid);
  if (reloading_) return;
  // It may have been announced before, and have made an exec whose record was lost.
  attachments_.relink(process.identity, late_since(process, since));
  read_new(process, since);
  arm_named(process);
}

void AddressSpaces::on_fork(const Target& child, const Target* parent, std::uint64_t time) {
  if (!options_.chooses_sites()) return;
  if (parent != nullptr ? let_go_.contains(parent->identity.pid) : !let_go_.empty()) {
    let_go(child.identity.pid);
  }
  queue_.drop(child.identity.pid, time);
  if (parent != nullptr) apply(*parent, time);
  const auto inherited = parent != nullptr ? spaces_.find(parent->identity.pid) : spaces_.end();
  if (inherited == spaces_.end()) return read_new(child, time);

  // A parent's gaps may be its child's too, and it may have unmapped a file since the fork.
  const bool is_alike = inherited->second.gaps.empty() && inherited->second.unmapped_ns <= time;
  std::shared_ptr<const Regions> regions = inherited->second.regions;
  if (regions && regions->has_changed_since(time)) {
    regions = std::make_shared<const Regions>(regions->as_of(time));
  }
  spaces_[child.identity.pid].regions = std::move(regions);
  const Space& heritage = spaces_[parent->identity.pid];
  if (held_) spaces_[child.identity.pid].armed_while_held = heritage.armed_while_held;
  for (const auto& [file, gap] : heritage.copies) on_copied_code(child.identity.pid, file);
  for (const auto& [end, region] : regions_of(child.identity.pid).all()) {
    attachments_.use(region.file, child.identity, {late_since(child, time)});
  }
  if (!queue_.is_complete_from(time)) {
    read_unheard(child, time);
  } else if (!is_alike) {
    read_new(child, time);
  }
}

void AddressSpaces::on_exec(const Target& process, std::uint64_t time, bool leader_replaced) {
  if (!options_.chooses_sites()) return;
  const Pid pid = process.identity.pid;
  // What the old program loaded last matters only if that was a target.
  if (spaces_.contains(pid)) apply(process, time);
  spaces_[pid] = {};
  retries_.erase(pid);
  attachments_.on_all_fresh(pid);
  if (leader_replaced) attachments_.relink(process.identity, late_since(process, time));

  const bool is_heard = queue_.skip_to_exec(pid, time);
  if (is_heard) apply(process, time);
  if (!queue_.is_complete_from(time)) {
    read_unheard(process, time);
  } else if (!is_heard) {
    read_new(process, time);
  }
  arm_named(process);
}

void AddressSpaces::on_leader_exit(const Target& process, std::uint64_t time) {
  attachments_.relink(process.identity, late_since(process, time));
}

void AddressSpaces::on_exit(const Target& process, std::uint64_t time) {
  // What it loaded last is armed for the next process that does, or else reported as missed.
  apply(process, time);
  attachments_.on_exit(process.identity.pid);
  spaces_.erase(process.identity.pid);
  retries_.erase(process.identity.pid);
  let_go_.erase(process.identity.pid);
}

void AddressSpaces::on_overwritten(const CodeFile& file, std::uint64_t since) {
  for (const auto& [pid, process] : processes_) {
    const Region* region = regions_of(pid).find(file);
    if (region == nullptr) continue;
    Error why{file.origin.path +
              " is being written while a target runs it, so it is disarmed for a moment"};
    if (target::still_mapped(pid, {region->start, region->end})) {
      why.hint = "replace a file by renaming a new one over it";
    }
    Update update{process, {since}};
    open_gap(update, GapReason::replaced, file.origin.path, std::move(why));
    retry_later(pid, since);
  }
}

void AddressSpaces::poll(bool held) {
  if (!polling_) return;
  const std::uint64_t previous = std::exchange(polled_ns_, clock_.now());
  read_all(held && let_go_.empty() ? Since() : previous);
}

// An event from before the previous call is a stranger's, or waits for a record that was lost.
void AddressSpaces::drop_stale_events() {
  const std::uint64_t before = std::exchange(stale_before_ns_, clock_.now());
  const std::uint64_t since = std::exchange(dropped_before_ns_, before);
  for (const Pid pid : queue_.drop_stale(before)) {
    if (const Target* process = processes_.find(pid)) read_new(*process, since);
  }
  for (auto& [pid, space] : spaces_) {
    if (!space.regions || !space.regions->has_former()) continue;
    Regions regions = *space.regions;
    regions.forget_before(before);
    space.regions = std::make_shared<const Regions>(std::move(regions));
  }
}

std::optional<std::string> AddressSpaces::root_for(const CodeFile& file) const {
  for (const auto& [pid, space] : spaces_) {
    if (regions_of(pid).find(file) != nullptr && target::is_alive(pid)) {
      return target::root_of(target::live_thread(pid));
    }
  }
  return {};
}

bool AddressSpaces::still_maps(Pid pid, const CodeFile& file) {
  const Region* region = regions_of(pid).find(file);
  if (region == nullptr) return false;
  if (target::still_mapped(pid, {region->start, region->end})) return true;
  const Target& process = *processes_.find(pid);
  return read(process, late_since(process, queue_.filled_ns())) &&
         regions_of(pid).find(file) != nullptr;
}

// Nothing tells of an unmapping, so one user of each file is asked whether it still has it.
std::vector<Attachments::Use> AddressSpaces::still_in_use(std::vector<Attachments::Use> uses,
                                                          std::span<const Pid> unannounced) {
  if (uses.empty()) return uses;
  std::unordered_map<const CodeFile*, std::vector<Pid>> users;
  for (const auto& [pid, space] : spaces_) {
    for (const auto& [end, region] : regions_of(pid).all()) {
      if (region.file->has_sites()) users[region.file.get()].push_back(pid);
    }
  }
  std::set<std::uint64_t> inherited;  // inode numbers
  for (const Pid pid : unannounced) {
    const auto mappings = target::read_mappings(pid);
    if (!mappings && target::is_alive(pid)) return uses;
    if (!mappings) continue;
    for (const target::Mapping& mapping : *mappings) inherited.insert(mapping.inode);
  }
  std::erase_if(uses, [&](const Attachments::Use& use) {
    if (use.pid != 0) return !still_maps(use.pid, *use.file);
    return !inherited.contains(use.file->stamp.inode) &&
           std::ranges::none_of(users[use.file.get()],
                                [&](Pid pid) { return still_maps(pid, *use.file); });
  });
  return uses;
}

}  // namespace proctap::attach
