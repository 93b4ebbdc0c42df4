// The fields of each type of event: their names, their order, and when they are left out.
//
// visit_fields(line, body) is the one description of a type. The JSON writer calls it with a const
// body and prints each member; the reader of recordings calls it with an empty body and fills each
// in. A condition may therefore look at any member that was visited before it. A new type needs
// one overload here, and a new field one line. docs/events.md says what the fields mean.
//
// `line` offers these calls:
//
//   field(name, member, flags)   The member's type decides the spelling: std::int32_t is a process
//                                or thread id, std::int64_t a time of day, and an unsigned a count.
//   has(name, flag_or_optional)  Whether a group of fields is there. A reader looks for `name`.
//   derived(name, value)         A field that is written, but stands for no member.
//   choice(name, names, member, later)   An enumerator, spelled as name_in() says. It is required.
//   object(name, member)         A member that has a visit_fields() of its own, as a JSON object.
//   signed_count(name, member), address(name, member), stack(frames, truncated),
//   process_id(name, pid, start_ns, flags), thread(process, tid), uid(uid), wait_status(status),
//   hit(marker)                  Members that are spelled in a way of their own.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "proctap/event.h"

namespace proctap {

// A `uid` that no user can have: the real one is not known.
inline constexpr std::uint32_t kUnknownUid = std::numeric_limits<std::uint32_t>::max();

// A measurement that a line lacks.
inline constexpr std::uint64_t kUnknownAmount = std::numeric_limits<std::uint64_t>::max();

// A recording has no larger time or duration, so adding or subtracting a few cannot overflow.
inline constexpr std::int64_t kMaxNanoseconds = std::int64_t{1} << 60U;

// The reader turns a name that only a later release knows into the value past the last of `names`,
// and keeps it as `later`.
constexpr std::string_view name_in(std::span<const std::string_view> names, auto value,
                                   std::string_view later) {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names[index] : later;
}

constexpr std::string_view stage_name(const event::Lost& lost) {
  return name_in(kLossStageNames, lost.stage, lost.later_stage);
}

constexpr std::string_view reason_name(const event::Gap& gap) {
  return name_in(kGapReasonNames, gap.reason, gap.later_reason);
}

// Without flags a field is always written, and a line that lacks it leaves the member empty.
using FieldFlags = unsigned;
inline constexpr FieldFlags kRequired = 1U << 0U;     // a line that lacks it is refused
inline constexpr FieldFlags kOmitIfEmpty = 1U << 1U;  // not written if "", 0 or false
inline constexpr FieldFlags kNullIfEmpty = 1U << 2U;
inline constexpr FieldFlags kDuration = 1U << 3U;  // at most kMaxNanoseconds
inline constexpr FieldFlags kMeasured = 1U << 4U;  // a line that lacks it gives kUnknownAmount

template <typename Given, typename Wanted>
concept MaybeConst = std::same_as<std::remove_const_t<Given>, Wanted>;

// Parts that several types share.

void visit_fields(auto& line, MaybeConst<Process> auto& process) {
  line.field("pid", process.pid, kRequired);
  line.process_id("proc_id", process.pid, process.start_ns, kRequired);
  line.field("comm", process.comm);
  line.field("ns_pid", process.ns_pid, kOmitIfEmpty);
  if (!line.has("container_id", process.container)) return;
  line.field("container_id", process.container->id);
  line.field("container_name", process.container->name, kOmitIfEmpty);
  line.field("pod", process.container->pod, kOmitIfEmpty);
  line.field("namespace", process.container->pod_namespace, kOmitIfEmpty);
}

void visit_fields(auto& line, MaybeConst<Parent> auto& parent) {
  line.field("ppid", parent.pid);
  line.process_id("parent_id", parent.pid, parent.start_ns, kNullIfEmpty);
}

void visit_fields(auto& line, MaybeConst<event::Armed> auto& armed) {
  if (line.has("pid", armed.process)) visit_fields(line, *armed.process);
  line.field("file", armed.file);
  line.field("build_id", armed.build_id, kNullIfEmpty);
  line.field("sites", armed.sites);
  line.derived("scope", std::string_view(armed.process ? "process" : "file"));
}

void visit_fields(auto& line, MaybeConst<Sender> auto& sender) {
  line.field("pid", sender.pid);
  line.process_id("proc_id", sender.pid, sender.start_ns, kNullIfEmpty);
  line.field("comm", sender.comm);
  line.field("exe", sender.exe);
  line.uid(sender.uid);
}

void visit_fields(auto& line, MaybeConst<Fault> auto& fault) {
  line.field("tid", fault.tid);
  line.field("code", fault.code);
  line.address("address", fault.address);
  line.stack(fault.stack, fault.stack_truncated);
}

// What `present` and `exec` share.
void visit_program_fields(auto& line, auto& body) {
  visit_fields(line, body.process);
  visit_fields(line, body.parent);
  line.uid(body.uid);
  line.field("exe", body.exe);
  line.field("argv", body.argv);
  if constexpr (requires { body.container_id = std::string_view(); }) {
    if (body.process.container) body.container_id = body.process.container->id;
  }
  if (line.has("env", body.env)) line.field("env", *body.env);
}

// The types, in the order of kEventTable.

void visit_fields(auto& line, MaybeConst<event::Start> auto& body) {
  line.derived("schema", kSchemaVersion);
  line.field("version", body.version);
  line.field("run_id", body.run_id);
  line.field("host", body.host);
  line.field("boot_id", body.boot_id);
  line.field("kernel", body.kernel);
  line.field("labels", body.labels, kOmitIfEmpty);
  line.field("targets", body.targets, kOmitIfEmpty);
  line.field("command_pid", body.command_pid, kOmitIfEmpty);
  if (body.command_pid != 0) {
    line.process_id("command_id", body.command_pid, body.command_start_ns, kRequired);
  }
}

void visit_fields(auto& line, MaybeConst<event::Present> auto& body) {
  visit_program_fields(line, body);
  line.field("started", body.started_unix_ns);
  bool is_known = body.cgroup.state != ValueState::null;
  if (line.has("cgroup", is_known)) line.field("cgroup", body.cgroup);
}

void visit_fields(auto& /*line*/, MaybeConst<event::Ready> auto& /*body*/) {}

void visit_fields(auto& line, MaybeConst<event::Fork> auto& body) {
  visit_fields(line, body.process);
  visit_fields(line, body.parent);
  line.field("ptid", body.ptid);
}

void visit_fields(auto& line, MaybeConst<event::Exec> auto& body) {
  visit_program_fields(line, body);
  line.field("filename", body.filename);
  line.field("cwd", body.cwd);
  line.field("cgroup", body.cgroup);
}

void visit_fields(auto& line, MaybeConst<event::Comm> auto& body) {
  line.thread(body.process, body.tid);
  line.field("old_comm", body.old_comm);
}

void visit_fields(auto& line, MaybeConst<event::Exit> auto& body) {
  visit_fields(line, body.process);
  line.field("ppid", body.parent.pid);
  line.field("exe", body.exe);
  line.wait_status(body.wait_status);
  line.field("duration_ns", body.duration_ns, kDuration);
  line.field("user_ns", body.user_ns, kDuration | kMeasured);
  line.field("system_ns", body.system_ns, kDuration | kMeasured);
  line.field("max_rss_kb", body.max_rss_kb, kMeasured);
  if (line.has("killed_by", body.killed_by)) line.object("killed_by", *body.killed_by);
  line.field("oom_killed", body.oom_killed, kOmitIfEmpty);
  line.field("oom_cgroup", body.oom_cgroup, kOmitIfEmpty);
  if (line.has("fault", body.fault)) line.object("fault", *body.fault);
}

void visit_fields(auto& line, MaybeConst<event::Untracked> auto& body) {
  visit_fields(line, body.process);
  line.field("reason", body.reason);
}

void visit_fields(auto& line, MaybeConst<event::ThreadStart> auto& body) {
  line.thread(body.process, body.tid);
  line.field("ptid", body.ptid);
}

void visit_fields(auto& line, MaybeConst<event::ThreadExit> auto& body) {
  line.thread(body.process, body.tid);
}

// Markers are nearly all of a busy run, so each `line` has code of its own for their thread,
// provider, name, arguments and stack.
void visit_fields(auto& line, MaybeConst<event::Marker> auto& body) { line.hit(body); }

void visit_fields(auto& line, MaybeConst<event::Span> auto& body) {
  line.hit(body.marker);
  line.field("duration_ns", body.duration_ns, kRequired | kDuration);
  line.field("unfinished", body.unfinished, kOmitIfEmpty);
}

void visit_fields(auto& line, MaybeConst<event::Stats> auto& body) {
  line.field("provider", body.provider, kRequired);
  line.field("name", body.name, kRequired);
  line.field("interval_ns", body.interval_ns);
  line.field("by", body.by, kOmitIfEmpty);
  if (!body.by.empty()) line.field("key", body.key);  // none is `"key":null,"other":true`
  line.field("keys", body.keys, kOmitIfEmpty);
  line.field("count", body.count, kRequired);
  line.field("sum_of", body.sum_of, kOmitIfEmpty);
  if (!body.sum_of.empty()) line.signed_count("sum", body.sum);
  if (!line.has("sum_ns", body.is_span)) return;
  line.field("sum_ns", body.sum_ns);
  line.field("p50_ns", body.p50_ns);
  line.field("p99_ns", body.p99_ns);
  line.field("unfinished", body.unfinished);
  line.field("buckets", body.buckets);
}

void visit_fields(auto& line, MaybeConst<event::Attach> auto& body) {
  visit_fields(line, body.armed);
  if (line.has("late_ns", body.late_ns)) line.field("late_ns", *body.late_ns);
  line.field("via", body.via, kOmitIfEmpty);
}

void visit_fields(auto& line, MaybeConst<event::Detach> auto& body) {
  visit_fields(line, body.armed);
}

void visit_fields(auto& line, MaybeConst<event::Stopped> auto& body) {
  visit_fields(line, body.process);
}

void visit_fields(auto& line, MaybeConst<event::Match> auto& body) {
  visit_fields(line, body.process);
  line.field("matched", body.matched);
  line.field("exe", body.exe);
  line.field("reason", body.reason);
}

void visit_fields(auto& line, MaybeConst<event::Lost> auto& body) {
  line.choice("stage", kLossStageNames, body.stage, body.later_stage);
  line.field("count", body.count, kRequired);
}

void visit_fields(auto& line, MaybeConst<event::Summary> auto& body) {
  line.field("events", body.events);
  line.field("lost", body.lost);
  line.field("hits", body.hits);
  line.field("unmatched", body.unmatched);
  line.field("leaked", body.leaked);
  line.field("gaps", body.gaps);
  line.field("unmatched_selectors", body.unmatched_selectors);
}

void visit_fields(auto& line, MaybeConst<event::Gap> auto& body) {
  if (line.has("pid", body.process)) visit_fields(line, *body.process);
  line.choice("reason", kGapReasonNames, body.reason, body.later_reason);
  line.field("id", body.id);
  line.field("file", body.file, kNullIfEmpty);
  line.field("detail", body.detail);
  if (line.has("duration_ns", body.duration_ns)) {
    line.field("duration_ns", *body.duration_ns, kDuration);
  }
  line.field("merged", body.merged, kOmitIfEmpty);
}

void visit_fields(auto& line, MaybeConst<event::Warning> auto& body) {
  line.field("cause", body.cause, kRequired);
  line.field("hint", body.hint);
}

void visit_fields(auto& line, MaybeConst<event::Signal> auto& body) {
  visit_fields(line, body.process);
  line.field("signal", body.signal, kRequired);
  if (line.has("sender", body.sender)) line.object("sender", *body.sender);
}

void visit_fields(auto& line, MaybeConst<event::ExecFailed> auto& body) {
  visit_fields(line, body.process);
  line.field("filename", body.filename);
  line.field("argv", body.argv);
  line.field("cwd", body.cwd);
  line.field("error", body.error, kRequired);
}

void visit_fields(auto& line, MaybeConst<event::Title> auto& body) {
  visit_fields(line, body.process);
  line.field("title", body.title);
}

void visit_fields(auto& line, MaybeConst<event::Dump> auto& body) {
  if (line.has("pid", body.process)) visit_fields(line, *body.process);
  line.field("trigger", body.trigger, kRequired);
  line.field("events", body.events);
  line.field("since", body.since_unix_ns);
}

}  // namespace proctap
