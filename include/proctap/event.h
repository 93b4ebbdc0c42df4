// The typed events that a tracer delivers. Views are valid only during the call that passes them.
// Text from a target is raw bytes: it may hold control characters and need not be UTF-8.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <variant>

#include "proctap/marker.h"
#include "proctap/options.h"

namespace proctap {

inline constexpr int kSchemaVersion = 1;

// A container, as its cgroup and its runtime's files name it. Only `id` is never empty.
struct Container {
  std::string_view id{};
  std::string_view name{};
  std::string_view pod{}, pod_namespace{};  // of Kubernetes

  bool operator==(const Container&) const = default;
};

// The process that an event is about. Its `proc_id` is "{pid}-{start_ns}".
struct Process {
  std::int32_t pid = 0;
  std::int32_t ns_pid = 0;     // its pid in its own namespace; 0 if that is the tracer's
  std::uint64_t start_ns = 0;  // CLOCK_BOOTTIME
  std::string_view comm{};     // the thread's name if the event has a tid, else the leader's
  std::optional<Container> container{};
};

struct Parent {
  std::int32_t pid = 0;  // 0: outside the tracer's pid namespace, so there is no `parent_id`
  std::uint64_t start_ns = 0;
};

// A path: whole, truncated or unreadable.
struct Text {
  std::string_view text{};
  ValueState state = ValueState::whole;
};

struct Argv {
  std::span<const std::string_view> words{};
  ValueState state = ValueState::whole;  // `null`: left out on request
  bool redacted = false;                 // some word has been blanked
};

struct Frame {
  std::uint64_t address = 0;
  std::string_view file{};      // empty if the address is in no known file
  std::string_view function{};  // demangled; empty if no symbol covers the address
  std::uint64_t offset = 0;     // from the function's start, or else from the file's
  std::string_view source{};    // the source file; empty if it is not known
  std::uint32_t line = 0;       // in `source`
  bool inlined = false;         // its code is part of the next frame's function
};

// A variable of an environment, or one of the keys of a row of statistics.
struct NamedText {
  std::string_view name{};
  Text value{};
  bool redacted = false;  // the value has been blanked
};

struct Environment {
  std::span<const NamedText> variables{};
  bool truncated = false;  // more variables may have matched
};

// The process that sent a signal. It need not be a target, and may have ended since.
struct Sender {
  std::int32_t pid = 0;  // 0: outside the tracer's pid namespace, so there is no `proc_id`
  std::uint64_t start_ns = 0;
  std::string_view comm{};
  Text exe{};
  std::uint32_t uid = 0;
};

// Where a thread faulted or aborted.
struct Fault {
  std::int32_t tid = 0;
  std::string_view code{};                 // such as "SEGV_MAPERR"
  std::optional<std::uint64_t> address{};  // none if the signal carries none
  std::span<const Frame> stack{};          // innermost first
  bool stack_truncated = false;
};

enum class LossStage : std::uint8_t {
  ring_marker,
  ring_process,
  table,
  recursion,
  rate_limit,
  span,
  output
};
inline constexpr std::array<std::string_view, 7> kLossStageNames{
    "ring_marker", "ring_process", "table", "recursion", "rate_limit", "span", "output"};

// Why hits may be missing, though they cannot be counted.
enum class GapReason : std::uint8_t {
  late,         // the code could run before it was armed
  too_brief,    // it was gone before it could be armed
  refused,      // it could not be read or linked
  replaced,     // its file was being written, or is no longer the one that a link would reach
  copied_code,  // the process runs a copy of it, from anonymous memory
  semaphore,    // the kernel does not raise the semaphore that the program reads
  unwatched,    // the news of processes or of their mappings was not all heard
  limit,        // a table was full
};
inline constexpr std::array<std::string_view, 8> kGapReasonNames{
    "late", "too_brief", "refused", "replaced", "copied_code", "semaphore", "unwatched", "limit"};

// What became of one marker's hits: fired = written + filtered + lost.
struct MarkerHits {
  std::string_view provider{};
  std::string_view name{};
  std::uint64_t fired = 0;
  std::uint64_t written = 0;
  std::uint64_t filtered = 0;
  std::uint64_t lost = 0;
};

// The spans that took at most `upper_ns`, and more than the bucket below could hold.
struct Bucket {
  std::uint64_t upper_ns = 0;
  std::uint64_t count = 0;
};

namespace event {

struct Start {
  std::string_view version, run_id, host, boot_id, kernel;
  std::span<const NamedText> labels{};
  // "command", "selectors" or "both"; empty in a recording from before this field.
  std::string_view targets{};
  std::int32_t command_pid = 0;  // 0: none was launched
  std::uint64_t command_start_ns = 0;
};
struct Present {
  Process process;
  Parent parent;
  std::uint32_t uid = 0;
  Text exe;
  Argv argv;
  std::int64_t started_unix_ns = 0;
  std::string_view container_id;  // that of `process.container`, or empty
  std::optional<Environment> env{};
  Text cgroup{{}, ValueState::null};  // `null`: it is not known
};
struct Ready {};
struct Fork {
  Process process;
  Parent parent;
  std::int32_t ptid = 0;
};
struct Exec {
  Process process;
  Parent parent;
  std::uint32_t uid = 0;
  Text exe, filename;
  Argv argv;
  Text cwd, cgroup;
  std::string_view container_id;
  std::optional<Environment> env{};
};
struct Comm {
  Process process;
  std::int32_t tid = 0;
  std::string_view old_comm;
};
struct Exit {
  Process process;
  Parent parent;
  Text exe;
  int wait_status = 0;  // as waitpid(2) gives it
  std::uint64_t duration_ns = 0, user_ns = 0, system_ns = 0, max_rss_kb = 0;
  std::optional<Sender> killed_by{};
  bool oom_killed = false;
  std::string_view oom_cgroup{};  // whose limit was reached; empty if the machine ran out
  std::optional<Fault> fault{};
};
struct Untracked {
  Process process;
  std::string_view reason;
};
struct ThreadStart {
  Process process;
  std::int32_t tid = 0, ptid = 0;
};
struct ThreadExit {
  Process process;
  std::int32_t tid = 0;
};
struct Marker {
  Process process;
  std::int32_t tid = 0;
  const MarkerInfo* info = nullptr;
  std::span<const Value> args;   // one for each of info->parameters
  std::span<const Frame> stack;  // innermost first; empty unless asked for
  bool stack_truncated = false;
};
// Its time is that of its end, so it began `duration_ns` earlier. An unfinished span ends when
// the tracer learns that its end will never come.
struct Span {
  Marker marker;  // named as the pair; the start's arguments, then those that only the end has
  std::uint64_t duration_ns = 0;
  bool unfinished = false;
};
struct Stats {
  std::string_view provider, name;
  std::uint64_t interval_ns = 0;
  std::uint64_t count = 0;
  std::string_view by;      // the argument that rows are split by; empty if they are not
  std::optional<Text> key;  // its value as text; none in the row for all other values
  bool is_span = false;
  std::uint64_t sum_ns = 0, p50_ns = 0, p99_ns = 0, unfinished = 0;
  std::span<const Bucket> buckets;    // ascending; empty ones are left out
  std::span<const NamedText> keys{};  // a value for each name in `by`; none where `key` is none
  std::string_view sum_of{};          // the argument that `sum` adds up; empty if there is none
  std::int64_t sum = 0;
};
struct Armed {
  std::string_view file;
  std::string_view build_id;  // hexadecimal; empty if the file has none
  std::uint32_t sites = 0;
  std::optional<Process> process;  // scope `process`; none for scope `file`
};
struct Attach {
  Armed armed;
  std::optional<std::uint64_t> late_ns;
  std::string_view via{};  // "functions" if probes on those stand in for markers
};
struct Detach {
  Armed armed;
};
struct Stopped {
  Process process;
};
struct Match {
  Process process;
  bool matched = false;
  Text exe;
  std::string_view reason;
};
struct Lost {
  LossStage stage = LossStage::ring_marker;
  std::uint64_t count = 0;
  std::string_view later_stage{};  // in a later release's recording: a stage past the last one here
};
struct Summary {
  std::span<const std::uint64_t> events;  // earlier events, indexed as kEventNames
  std::uint64_t lost = 0;
  std::span<const MarkerHits> hits;
  std::span<const std::string_view> unmatched;
  std::uint64_t leaked = 0;
  std::uint64_t gaps = 0;
  std::span<const std::string_view> unmatched_selectors{};
};
// A gap that is over has a duration, and its time is that of its end. One that lasts is also
// written before that, with the same `id`, without a duration, and with the time of its start.
struct Gap {
  GapReason reason = GapReason::late;
  std::uint64_t id = 0;
  std::string_view file{};  // empty: any file
  std::string_view detail{};
  std::optional<Process> process{};  // none: any target
  std::optional<std::uint64_t> duration_ns{};
  std::uint64_t merged = 0;         // in a flood: how many gaps this one stands for, and covers
  std::string_view later_reason{};  // as Lost::later_stage
};
struct Warning {
  std::string_view cause, hint;
};
// A signal was sent to a target.
struct Signal {
  Process process;
  std::string_view signal;         // such as "SIGTERM"
  std::optional<Sender> sender{};  // none: the kernel, or a process that the user may not see
};
struct ExecFailed {
  Process process;
  Text filename;
  Argv argv;
  Text cwd;
  std::string_view error;  // such as "ENOENT"
};
// A process has written a title over its arguments.
struct Title {
  Process process;
  Text title;
};
// The flight recorder writes what it kept. Those events follow, with their own, earlier times.
struct Dump {
  std::string_view trigger;
  std::uint64_t events = 0;
  std::int64_t since_unix_ns = 0;    // the time of the oldest
  std::optional<Process> process{};  // the one that set it off, if any
};

}  // namespace event

// Options::count counts hits if any marker is chosen, and else lifecycle events.
enum class EventFamily : std::uint8_t { other, lifecycle, hit };

struct EventType {
  std::string_view name;  // the `type` of its lines
  EventFamily family = EventFamily::other;
  bool EventFilter::*filter = nullptr;  // the switch that turns it off, if there is one
};

template <typename Body>
struct EventTypeOf : EventType {};

// Every type of event. All that follows is derived from this table. Later releases add rows at the
// end, so give a visitor a catch-all.
inline constexpr std::tuple kEventTable{
    EventTypeOf<event::Start>{{"start"}},
    EventTypeOf<event::Present>{{"present", EventFamily::other, &EventFilter::present}},
    EventTypeOf<event::Ready>{{"ready"}},
    EventTypeOf<event::Fork>{{"fork", EventFamily::lifecycle, &EventFilter::fork}},
    EventTypeOf<event::Exec>{{"exec", EventFamily::lifecycle, &EventFilter::exec}},
    EventTypeOf<event::Comm>{{"comm", EventFamily::lifecycle, &EventFilter::comm}},
    EventTypeOf<event::Exit>{{"exit", EventFamily::lifecycle, &EventFilter::exit}},
    EventTypeOf<event::Untracked>{{"untracked"}},
    EventTypeOf<event::ThreadStart>{{"thread_start", EventFamily::lifecycle}},
    EventTypeOf<event::ThreadExit>{{"thread_exit", EventFamily::lifecycle}},
    EventTypeOf<event::Marker>{{"marker", EventFamily::hit, &EventFilter::marker}},
    EventTypeOf<event::Span>{{"span", EventFamily::hit}},
    EventTypeOf<event::Stats>{{"stats"}},
    EventTypeOf<event::Attach>{{"attach"}},
    EventTypeOf<event::Detach>{{"detach"}},
    EventTypeOf<event::Stopped>{{"stopped"}},
    EventTypeOf<event::Match>{{"match"}},
    EventTypeOf<event::Lost>{{"lost"}},
    EventTypeOf<event::Summary>{{"summary"}},
    EventTypeOf<event::Gap>{{"gap"}},
    EventTypeOf<event::Warning>{{"warning"}},
    EventTypeOf<event::Signal>{{"signal"}},
    EventTypeOf<event::ExecFailed>{{"exec_failed"}},
    EventTypeOf<event::Title>{{"title"}},
    EventTypeOf<event::Dump>{{"dump"}},
};

namespace detail {
template <typename... Bodies>
std::variant<Bodies...> variant_of(const std::tuple<EventTypeOf<Bodies>...>& table);
}  // namespace detail

using EventBody = decltype(detail::variant_of(kEventTable));

// These two are indexed by EventBody::index().
inline constexpr auto kEventTypes =
    std::apply([](auto... rows) { return std::array{EventType{rows}...}; }, kEventTable);
inline constexpr auto kEventNames =
    std::apply([](auto... rows) { return std::array{rows.name...}; }, kEventTable);

template <typename Body>
inline constexpr std::size_t kEventIndex = EventBody(Body{}).index();

struct Event {
  std::uint64_t boot_ns = 0;  // when it happened, on CLOCK_BOOTTIME
  std::int64_t unix_ns = 0;   // the same moment, since 1970
  EventBody body;
  std::string_view job{};  // in a collector that has jobs: the one that it belongs to
};

}  // namespace proctap
