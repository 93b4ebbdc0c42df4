#include "trace/scanner.h"

#include <unordered_set>

namespace proctap::trace {

// The scan's news of a process comes before the ring's, but for the news that it is no target.
Result<> Scanner::scan() {
  std::vector<std::string> untracked;
  bool patient = true;
  Result<> scanned = selector_.scan([&](std::string_view record) {
    while (patient && emitter_.sink().congested()) patient = sink_wait_.pause();
    if (kernel::record_as<wire_header>(record).type == WIRE_UNTRACKED) {
      untracked.emplace_back(record);
    } else {
      reader_.handle(record);
    }
  });
  if (!untracked.empty()) {
    programs_.await_process_programs();
    reader_.drain(true);
  }
  for (const std::string& record : untracked) reader_.handle(record);
  return scanned;
}

void Scanner::repair() {
  if (!selector_.needs_scan() && !distrusted_) return;
  if (std::exchange(distrusted_, false)) forget_vanished();
  if (const Result<> scanned = scan(); !scanned) emitter_.warn(scanned.error());
}

void Scanner::forget_vanished() {
  const std::uint64_t began = boot_now();
  std::unordered_set<std::uint32_t> in_kernel;
  programs_.targets().for_each([&](std::uint32_t tgid, const wire_target& entry) {
    if ((entry.flags & WIRE_VISIBLE) != 0) in_kernel.insert(tgid);
  });
  programs_.await_process_programs();
  reader_.drain(true);
  std::vector<target::Pid> vanished;
  for (const auto& [pid, process] : processes_) {
    if (process.announced_ns < began && !in_kernel.contains(process.tgid)) vanished.push_back(pid);
  }
  for (const target::Pid pid : vanished) lifecycle_.forget(pid);
}

}  // namespace proctap::trace
