#include <fmt/core.h>

#include <algorithm>

#include "report/model/rerun.h"
#include "report/render/sections.h"
#include "report/render/text_parts.h"

namespace proctap::report {
namespace {

constexpr std::size_t kFramesShown = 8;
constexpr std::size_t kAlikeNamed = 5;
constexpr std::string_view kInset = "    ";

std::string heading_of(const ProcessRecord& process) {
  return fitted_line(fmt::format("pid {}: ", process.pid), process.command());
}

// The command is neither cut nor broken, so that it can be pasted.
std::string rerun_lines(const Rerun& rerun) {
  std::string text = rerun.command ? fmt::format("{}{}\n", kInset, *rerun.command) : "";
  for (const std::string& note : rerun.notes) text += wrapped(kInset, note);
  return text;
}

class DeathsText : Sections {
 public:
  DeathsText(const Findings& findings, bool full) : Sections(full), findings_(findings) {}

  std::string text() && {
    const std::vector<Death> deaths = findings_.deaths.gravest_first();
    if (deaths.empty()) return {};
    text_ += "\nDeaths\n";
    std::uint64_t left_out = 0;
    for (std::size_t i = 0; i < deaths.size(); ++i) {
      if (i >= limit(findings_.top)) {
        left_out += 1 + deaths[i].alike.size();
        continue;
      }
      if (i > 0) text_ += '\n';
      add(deaths[i]);
    }
    if (left_out > 0) text_ += fmt::format("... and {} more; see --full\n", grouped(left_out));
    if (const std::uint64_t routine = findings_.deaths.routine_ends(); routine > 0) {
      text_ += fmt::format("Not listed: {} by a signal.\n", counted(routine, "routine end"));
    }
    return std::move(text_);
  }

 private:
  void add(const Death& death) {
    const ProcessRecord& process = *death.process;
    const bool dumped_core = process.ending && process.ending->core_dumped;
    text_ += heading_of(process);
    text_ += wrapped("  ", fmt::format("It {}.", process.cause_text()));
    text_ += wrapped("  ", fmt::format("That was at {}Z, after {}{}.",
                                       findings_.runs.time_of_day(process.last_seen).substr(0, 23),
                                       duration_text(process.duration(0)),
                                       dumped_core ? ", and it dumped core" : ""));
    alike(death);
    if (const std::optional<Fault>& fault = process.cause().fault) stack(*fault);
    last_events(death);
    if (const Rerun rerun = rerun_of(process); rerun.command && !process.inherited) {
      text_.append("  To run it again:\n").append(rerun_lines(rerun));
    }
  }

  void alike(const Death& death) {
    if (death.alike.empty()) return;
    const std::size_t named = std::min(death.alike.size(), limit(kAlikeNamed));
    std::string pids;
    for (std::size_t i = 0; i < named; ++i) {
      pids += fmt::format("{}{}", i > 0 ? ", " : "", death.alike[i]->pid);
    }
    text_ +=
        wrapped("  ", fmt::format("{} more died like it: pid {}{}", grouped(death.alike.size()),
                                  pids, named < death.alike.size() ? ", ..." : "."));
  }

  void stack(const Fault& fault) {
    if (fault.stack.empty()) return;
    const std::size_t shown = std::min(fault.stack.size(), limit(kFramesShown));
    text_ += "  Stack:\n";
    for (const Frame& frame : fault.stack.first(shown)) {
      text_ += fitted_line(kInset, frame_text(frame));
    }
    if (shown < fault.stack.size()) {
      text_ += fmt::format("{}... and {} more; see --full\n", kInset, fault.stack.size() - shown);
    }
  }

  void last_events(const Death& death) {
    if (death.last_events.empty()) return;
    text_ += "  Last events, by thread and time before the end:\n";
    for (const LastEvent& event : death.last_events) {
      const Moment before = std::max<Moment>(death.process->last_seen - event.time, 0);
      const std::string& job = findings_.runs.jobs()[event.job];
      text_ += fitted_line(
          fmt::format("  {:>7} {:>7}  ", event.tid != 0 ? event.tid : death.process->pid,
                      duration_text(static_cast<std::uint64_t>(before))),
          job.empty() ? event.text : fmt::format("[{}] {}", job, event.text));
    }
  }

  const Findings& findings_;
};

}  // namespace

std::string deaths_text(const Findings& findings, bool full) {
  return DeathsText(findings, full).text();
}

std::string reruns_text(const Findings& findings, std::span<const std::int32_t> pids) {
  std::string text;
  for (const ProcessRecord& process : findings.processes.all()) {
    if (std::ranges::count(pids, process.pid) == 0) continue;
    text.append(text.empty() ? "\nTo run again\n" : "").append(heading_of(process));
    text += rerun_lines(rerun_of(process));
  }
  return text;
}

}  // namespace proctap::report
