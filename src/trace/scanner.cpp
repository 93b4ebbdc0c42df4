#include "trace/scanner.h"

#include <unordered_set>

namespace proctap::trace {
namespace {

// Between writing its file and starting the container's program, a runtime has to run runc or its
// like twice. In a longer time than this, a container may have run and ended, and left no process.
constexpr std::uint64_t kContainerHeadStart = 25 * kMillisecond;

}  // namespace

// A scan's records are handled at once, except `untracked`, which waits until the ring is drained.
// `is_search`: what it finds has become a target in a way that no tracepoint tells of.
Result<> Scanner::scan(bool is_search) {
  const std::uint64_t previous = std::exchange(scanned_ns_, boot_now());
  std::vector<std::string> untracked;
  bool patient = true;
  lifecycle_.set_scanning(previous);
  Result<> scanned = selector_.scan([&](std::string_view record) {
    const auto& header = kernel::record_as<wire_header>(record);
    while (patient && emitter_.sink().congested()) patient = sink_wait_.pause();
    if (header.type == WIRE_UNTRACKED) {
      untracked.emplace_back(record);
    } else {
      reader_.handle(record);
    }
    if (is_search && header.type == WIRE_PRESENT) add_gap_for_found(header, previous);
  });
  lifecycle_.set_scanning({});
  if (!untracked.empty()) {
    programs_.await_process_programs();
    reader_.drain(Force::all);
  }
  for (const std::string& record : untracked) reader_.handle(record);
  return scanned;
}

// A new container has one gap for all its processes.
void Scanner::add_gap_for_found(const wire_header& header, std::uint64_t previous_scan) {
  if (!options_.chooses_sites()) return;
  const Process process = kernel::process_in(header);
  const SharedContainer& container = emitter_.containers().of(process);
  if (container && new_containers_.ids.contains(container->id)) return;
  emitter_.gaps().add({GapReason::unwatched,
                       {},
                       {"the process began to match with no event, as by a change of user"},
                       std::max<std::uint64_t>(previous_scan, header.start_ns),
                       process},
                      header.time);
}

// Without sites there are no hits to miss, and the `lost` event says all.
emit::OpenGap Scanner::begin_gap(GapReason reason, Error why, std::uint64_t since) {
  if (!options_.chooses_sites()) return {};
  return emitter_.gaps().begin(
      {reason, {}, std::move(why), std::max(since, emitter_.ready_ns().value_or(0))});
}

void Scanner::distrust_table(std::uint64_t since) {
  distrusted_ = true;
  if (news_lost_) return;
  news_lost_ =
      begin_gap(GapReason::unwatched,
                {"some news of processes was lost, so their files may not be armed"}, since);
}

// The scan is made at once, before a process that was there too early can end. Such a process may
// also announce itself by an exec, so it is its age that counts, and not who found it.
void Scanner::follow_containers() {
  process::NewContainers added = selector_.follow_containers();
  if (added.ids.empty() || !options_.chooses_sites()) return;
  new_containers_ = std::move(added);
  repair(reader_.drain(Force::none));
  const bool has_seen_all = !selector_.needs_scan() && reader_.drain(Force::none);
  const auto [ids, written_ns, selected_ns] = std::exchange(new_containers_, {});
  const std::uint64_t first_start_ns = emitter_.containers().first_start_in(ids);
  if (has_seen_all && first_start_ns > selected_ns &&
      selected_ns - written_ns <= kContainerHeadStart) {
    return;
  }
  emitter_.gaps().add(
      {GapReason::unwatched,
       {},
       {"a new container was selected late, so its start may have been missed"},
       std::max(std::min(written_ns, first_start_ns), emitter_.ready_ns().value_or(0))});
}

void Scanner::check() {
  const std::uint64_t previous = std::exchange(checked_ns_, boot_now());
  if (!selector_.check_for_silent_changes()) {
    // The scan since the last check has found room for all.
    if (!selector_.needs_scan() || scanned_ns_ > previous) table_full_ = {};
  } else if (!table_full_) {
    table_full_ = begin_gap(
        GapReason::limit,
        {"the table of targets is full, so some processes are not traced", "raise --max-targets"},
        previous);
  }
}

void Scanner::repair(bool drained) {
  if (!selector_.needs_scan() && !distrusted_) {
    news_lost_ = {};  // a reload may have made the scan that was waiting
    return;
  }
  if (!drained) {
    if (news_lost_ || boot_now() < scanned_ns_ + 2 * kSecond) return;
    news_lost_ = begin_gap(GapReason::unwatched,
                           {"a scan for new targets waits for the output's reader"}, scanned_ns_);
    return;
  }
  const bool after_loss = std::exchange(distrusted_, false);
  if (after_loss) forget_vanished();
  if (const Result<> scanned = scan(!after_loss && !table_full_); !scanned) {
    emitter_.warn(scanned.error());
    distrusted_ = after_loss;
  } else {
    news_lost_ = {};
  }
}

std::vector<target::Pid> Scanner::unannounced() {
  std::vector<target::Pid> pids;
  programs_.targets().for_each([&](std::uint32_t, const wire_target& entry) {
    if ((entry.flags & WIRE_VISIBLE) != 0 && !processes_.find(entry.pid)) pids.push_back(entry.pid);
  });
  return pids;
}

void Scanner::forget_vanished() {
  const std::uint64_t began = boot_now();
  std::unordered_set<std::uint32_t> in_kernel;
  programs_.targets().for_each([&](std::uint32_t tgid, const wire_target& entry) {
    if ((entry.flags & WIRE_VISIBLE) != 0) in_kernel.insert(tgid);
  });
  programs_.await_process_programs();
  reader_.drain(Force::all);
  std::vector<target::Pid> vanished;
  for (const auto& [pid, process] : processes_) {
    if (process.announced_ns < began && !in_kernel.contains(process.tgid)) vanished.push_back(pid);
  }
  for (const target::Pid pid : vanished) lifecycle_.forget(pid);
}

}  // namespace proctap::trace
