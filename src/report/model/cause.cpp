#include "report/model/cause.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/event_fields.h"
#include "base/value_text.h"
#include "report/model/event_values.h"
#include "report/words.h"

namespace proctap::report {
namespace {

using Meaning = std::pair<std::string_view, std::string_view>;

// By a fault's code, or else by the signal.
constexpr auto kMeanings = std::to_array<Meaning>({
    {"SEGV_MAPERR", "used memory that is not mapped"},
    {"SEGV_ACCERR", "used memory in a way that its mapping forbids"},
    {"BUS_ADRALN", "used a misaligned address"},
    {"BUS_ADRERR", "used memory that nothing backs, such as the lost end of a mapped file"},
    {"FPE_INTDIV", "divided by zero, or had a quotient that overflowed"},
    {"SIGSEGV", "had a segmentation fault"},
    {"SIGBUS", "had a bus error"},
    {"SIGFPE", "had an arithmetic fault"},
    {"SIGILL", "ran an illegal instruction"},
    {"SIGTRAP", "ran into a trap"},
    {"SIGABRT", "aborted"},
    {"SIGSYS", "made a forbidden system call"},
    {"SIGXCPU", "used up its limit of CPU time"},
    {"SIGXFSZ", "wrote past its limit of file size"},
    {"SIGPIPE", "wrote to a pipe or socket that nobody reads"},
});

std::string_view meaning_of(std::string_view name) {
  const auto* const found = std::ranges::find(kMeanings, name, &Meaning::first);
  return found != kMeanings.end() ? found->second : "";
}

std::string fault_text(const Cause& cause, const Fault& fault, std::string_view signal,
                       std::int32_t pid) {
  const bool is_raised = fault.code.starts_with("SI_") && fault.code != "SI_KERNEL";
  std::string_view what = meaning_of(fault.code);
  if (is_raised && signal != "SIGABRT") what = "raised a signal itself";
  if (what.empty()) what = meaning_of(signal);
  std::string text = fmt::format("{} ({}", what.empty() ? "faulted" : what, signal);
  if (!fault.code.empty() && !fault.code.starts_with("SI_")) text.append(", ").append(fault.code);
  if (fault.address) text += fmt::format(" at {:#x}", *fault.address);
  text += ')';
  if (const Frame* const place = cause.place()) text.append(" in ").append(frame_text(*place));
  if (fault.tid != 0 && fault.tid != pid) text += fmt::format(", on thread {}", fault.tid);
  return text;
}

}  // namespace

SenderRecord::SenderRecord(const Sender& sender)
    : pid(sender.pid),
      start_ns(sender.start_ns),
      comm(valid_utf8(sender.comm)),
      exe(text_of(sender.exe)) {
  if (sender.uid != kUnknownUid) uid = sender.uid;
}

std::string SenderRecord::text() const {
  std::string text = fmt::format(
      "{} ({}", comm, pid != 0 ? fmt::format("pid {}", pid) : "outside this pid namespace");
  if (exe && !exe->empty()) text.append(", ").append(*exe);
  if (uid) text += fmt::format(", uid {}", *uid);
  return text + ')';
}

void Cause::learn_from(const event::Exit& exit) {
  if (exit.killed_by && !killed_by) killed_by.emplace(*exit.killed_by);
  oom_killed = oom_killed || exit.oom_killed;
  if (oom_cgroup.empty()) oom_cgroup = valid_utf8(exit.oom_cgroup);
  if (!exit.fault || (fault && !frames_.empty())) return;
  const auto keep = [&](std::string_view& text) { text = texts_.emplace_front(valid_utf8(text)); };
  Fault& kept = fault.emplace(*exit.fault);
  keep(kept.code);
  frames_.assign(kept.stack.begin(), kept.stack.end());
  for (Frame& frame : frames_) {
    keep(frame.file);
    keep(frame.function);
    keep(frame.source);
  }
  kept.stack = frames_;
}

const Frame* Cause::place() const {
  if (!fault || frames_.empty()) return nullptr;
  // A signal that the process raised itself comes from the C library, whoever asked for it.
  const auto is_runtime = [](const Frame& frame) {
    const std::string_view name = base_name(frame.file);
    return name.starts_with("libc.so") || name.starts_with("libc-") ||
           name.starts_with("ld-musl") || name.starts_with("libstdc++");
  };
  if (fault->address) return &frames_.front();
  const auto caller = std::ranges::find_if_not(frames_, is_runtime);
  return caller != frames_.end() ? &*caller : &frames_.front();
}

std::string frame_text(const Frame& frame) {
  const std::string_view file = base_name(frame.file);
  std::string text;
  if (frame.function.empty()) {
    text = file.empty() ? fmt::format("{:#x}", frame.address)
                        : fmt::format("{}+{:#x}", file, frame.offset);
  } else {
    text = frame.function;
    if (!frame.inlined) text += fmt::format("+{:#x}", frame.offset);
    if (!file.empty()) text += fmt::format(" ({})", file);
  }
  if (frame.source.empty()) return text;
  text.append(" at ").append(frame.source);
  return frame.line != 0 ? fmt::format("{}:{}", text, frame.line) : text;
}

std::string describe(const Cause& cause, std::string_view signal, std::int32_t pid) {
  if (cause.oom_killed && cause.oom_cgroup.empty()) {
    return "was killed by the kernel, since memory ran out; the recording names no cgroup";
  }
  if (cause.oom_killed) {
    return fmt::format("was killed by the kernel, since cgroup {} ran out of memory",
                       cause.oom_cgroup);
  }
  const auto& sender = cause.killed_by;
  if (sender && sender->pid != pid) {
    return fmt::format("was killed with {} by {}", signal, sender->text());
  }
  if (cause.fault) return fault_text(cause, *cause.fault, signal, pid);
  if (sender && signal != "SIGPIPE") return fmt::format("sent itself {}", signal);
  if (const std::string_view what = meaning_of(signal); !what.empty()) {
    return fmt::format("{} ({})", what, signal);
  }
  return fmt::format("was killed with {}; the recording names no sender", signal);
}

}  // namespace proctap::report
