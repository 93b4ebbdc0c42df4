// Hits, execs and loss are written as they are read. A process's name and lifetime are known only
// at the end, so its track is described then. Viewers need the slices of one track to nest and each
// pid to be one process: a span that would cross another goes on an asynchronous track, and a pid
// that is used twice gets a spare id.
#include "report/render/perfetto.h"

#include <fmt/compile.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <unordered_set>

#include "base/errors.h"
#include "base/value_text.h"
#include "report/model/gaps.h"
#include "report/model/processes.h"
#include "report/render/json_report.h"
#include "report/render/json_writer.h"
#include "report/render/nesting.h"
#include "report/render/table.h"

namespace proctap::report {
namespace {

// Linux gives no id this high, so it can stand in for a pid that the recording uses twice.
constexpr std::int64_t kFirstSparePid = std::int64_t{1} << 22U;
constexpr std::size_t kMaxThreads = 65'536;
constexpr std::size_t kNameWidth = 120;

std::string microseconds(std::int64_t nanoseconds) {
  return fmt::format(FMT_COMPILE("{}{}.{:03}"), nanoseconds < 0 ? "-" : "",
                     std::abs(nanoseconds) / 1000, std::abs(nanoseconds) % 1000);
}

struct Track {
  std::int64_t pid = 0;
  std::int64_t tid = 0;
};

class Perfetto final : public Sink {
 public:
  explicit Perfetto(Destination& out) : out_(out), json_(out) {}

  bool write(const Event& recorded) override {
    begin_once();
    runs_.write(recorded);
    gaps_.write(recorded);
    processes_.write(recorded);
    const ProcessRecord* process = processes_.current();
    if (process == nullptr) {
      add_global(recorded.body);
      return true;
    }
    if (process->index == shown_.size()) {
      const bool is_free = process->pid < kFirstSparePid && pids_.insert(process->pid).second;
      shown_.push_back({is_free ? process->pid : next_spare_pid_++});
    }
    if (!processes_.repeated()) add_for_process(recorded.body, *process);
    return true;
  }

  [[nodiscard]] bool closed() const override { return out_.closed(); }

  void finish(const ReadTotals& totals) {
    runs_.set_read_totals(totals);
    while (!threads_.empty()) end_thread(threads_.begin(), runs_.end());
    for (const auto& [id, open] : gaps_.open()) write_gap(open.gap);
    std::size_t order = 0;
    for (const TreeNode& node : processes_.tree()) write_process(node, order++);
    json_.close().line().field("displayTimeUnit", "ns").key("otherData").open_object();
    json_.field("begin", runs_.time_of_day(runs_.begin()));
    std::vector<std::string> missing = describe(runs_.loss());
    if (const auto gaps = describe(gaps_)) missing.push_back(*gaps);
    json_.field("loss", missing).close().close();
  }

 private:
  struct Shown {
    std::int64_t pid;
    Moment earliest = kMaxNanoseconds;  // its lifetime must hold its spans
  };
  struct Thread {
    std::string name;
    std::optional<Moment> start;
    Nesting nesting;
    std::optional<std::size_t> job;  // whose spans are on its track
  };
  using Threads = std::map<std::pair<std::size_t, std::int32_t>, Thread>;  // by process and tid

  // Not before the first event, so that an unreadable file writes nothing.
  void begin_once() {
    if (!std::exchange(begun_, true)) json_.open_object().key("traceEvents").open_array();
  }

  [[nodiscard]] Track track_of(const ProcessRecord& process, std::int32_t tid = 0) const {
    const std::int64_t pid = shown_[process.index].pid;
    return {pid, tid == 0 || tid == process.pid ? pid : tid};
  }

  // Leaves the entry open.
  JsonWriter& entry(std::string_view phase, std::string_view category, std::string_view name,
                    Track track, Moment time) {
    json_.line().open_object().field("ph", phase).field("cat", category).field("name", name);
    return json_.field("pid", track.pid).field("tid", track.tid).key("ts").raw(microseconds(time));
  }
  JsonWriter& slice(std::string_view category, std::string_view name, Track track, Moment begin,
                    Moment end) {
    return entry("X", category, name, track, begin).key("dur").raw(microseconds(end - begin));
  }
  template <typename T>
  void metadata(std::string_view name, Track track, std::string_view key, const T& value) {
    entry("M", "__metadata", name, track, 0).key("args").open_object().field(key, value);
    json_.close().close();
  }

  // Opens the arguments of the open entry.
  JsonWriter& args() { return json_.key("args").open_object(); }

  void write_flaws(std::string_view name, const std::vector<Flaw>& flaws) {
    if (flaws.empty()) return;
    json_.key(name).open_object();
    for (const Flaw& flaw : flaws) json_.field(flaw.field, flaw.reason);
    json_.close();
  }

  // Closes the open entry and its arguments.
  void close_with_job(std::string_view name = "job") {
    if (runs_.job() != 0) json_.field(name, runs_.jobs()[runs_.job()]);
    json_.close().close();
  }

  // Closes the open entry with the hit's arguments, and then what proctap says about the hit.
  void close_with(const event::Marker& marker, bool unfinished) {
    const std::vector<Argument> arguments = arguments_of(marker);
    const auto free_name = [&](std::string_view name) {
      const bool is_taken = std::ranges::any_of(arguments, [&](const Argument& argument) {
        return argument.name == name && (argument.is_string || argument.value != "null");
      });
      return std::string(is_taken ? "proctap." : "").append(name);
    };
    write_arguments(arguments, args());
    if (const std::string& module = marker.info->module; !module.empty()) {
      json_.field(free_name("module"), valid_utf8(module));
    }
    if (unfinished) json_.field(free_name("unfinished"), true);
    if (has_stack(marker)) {
      json_.key(free_name("stack"));
      write_stack(marker.stack, json_);
    }
    write_flaws(free_name("partial"), flaws_of(marker));
    close_with_job(free_name("job"));
  }

  void add_global(const EventBody& body) {
    if (const auto* const lost = std::get_if<event::Lost>(&body)) {
      entry("i", "loss", "lost", {}, runs_.now()).field("s", "g");
      args().field("stage", stage_name(*lost)).field("count", lost->count);
      close_with_job();
    } else if (const auto* const gap = std::get_if<event::Gap>(&body)) {
      if (gap->duration_ns) write_gap(GapRecord(*gap, runs_.now()));
    } else if (const auto* const warning = std::get_if<event::Warning>(&body)) {
      entry("i", "warning", "warning", {}, runs_.now()).field("s", "g");
      args().field("cause", valid_utf8(warning->cause)).field("hint", valid_utf8(warning->hint));
      json_.close().close();
    } else if (const auto* const dump = std::get_if<event::Dump>(&body)) {
      entry("i", "dump", "dump", {}, runs_.now()).field("s", "g");
      args().field("trigger", valid_utf8(dump->trigger)).field("events", dump->events);
      if (dump->process) json_.field("pid", dump->process->pid);
      close_with_job();
    } else if (const auto* const stats = std::get_if<event::Stats>(&body)) {
      add_stats(*stats);
    }
  }

  void add_stats(const event::Stats& stats) {
    if (!std::exchange(has_counters_, true)) metadata("process_name", {}, "name", "stats");
    std::string name = marker_name(stats.provider, stats.name);
    if (!stats.by.empty()) name.append(" ").append(key_of(stats).value_or("(other)"));
    if (runs_.job() != 0) name += fmt::format(" [{}]", runs_.jobs()[runs_.job()]);
    entry("C", "stats", name, {}, runs_.now());
    args().field("count", stats.count);
    if (stats.is_span) json_.field("p50_ns", stats.p50_ns).field("p99_ns", stats.p99_ns);
    if (!stats.sum_of.empty()) json_.field("sum", stats.sum);
    json_.close().close();
  }

  // Gaps may cross, so they are asynchronous slices, of a process that stands for them all.
  void write_gap(const GapRecord& gap) {
    if (!gap_track_) {
      gap_track_ = Track{next_spare_pid_, next_spare_pid_};
      ++next_spare_pid_;
      metadata("process_name", *gap_track_, "name", "gaps");
      metadata("process_sort_index", *gap_track_, "sort_index", -1);
    }
    const std::string name = "gap: " + gap.reason;
    const Moment end = gap.end.value_or(runs_.end());
    const Moment begin = std::min(std::max(gap.begin, runs_.begin()), end);
    entry("b", "gap", name, *gap_track_, begin).field("id", ++last_id_);
    args().field("reason", gap.reason).field("file", gap.file).field("detail", gap.detail);
    if (gap.pid) json_.field("pid", gap.pid);
    if (gap.count > 1) json_.field("merged", gap.count);
    if (!gap.end) json_.field("unfinished", true);
    json_.close().close();
    entry("e", "gap", name, *gap_track_, end).field("id", last_id_).close();
  }

  void add_for_process(const EventBody& body, const ProcessRecord& process) {
    const Subject subject = subject_of(body);
    const Track track = track_of(process, subject.tid);
    const Moment now = runs_.now();
    if (const auto* const marker = std::get_if<event::Marker>(&body)) {
      thread_of(subject, process);
      entry("i", marker->info->provider, marker->info->name, track, now).field("s", "t");
      close_with(*marker, false);
    } else if (const auto* const span = std::get_if<event::Span>(&body)) {
      add_span(*span, thread_of(subject, process)->second, process, track);
    } else if (const auto* const exec = std::get_if<event::Exec>(&body)) {
      add_exec(*exec, track);
    } else if (const auto* const failed = std::get_if<event::ExecFailed>(&body)) {
      instant("exec_failed", track).field("filename", text_of(failed->filename));
      json_.field("error", valid_utf8(failed->error)).field("argv", words_of(failed->argv));
      json_.field("cwd", text_of(failed->cwd)).close().close();
    } else if (const auto* const signal = std::get_if<event::Signal>(&body)) {
      instant("signal", track).field("signal", valid_utf8(signal->signal));
      if (signal->sender) write_sender(SenderRecord(*signal->sender), json_.key("sender"));
      json_.close().close();
    } else if (const auto* const title = std::get_if<event::Title>(&body)) {
      instant("title", track).field("title", text_of(title->title)).close().close();
    } else if (std::holds_alternative<event::Comm>(body)) {
      thread_of(subject, process);
    } else if (std::holds_alternative<event::ThreadStart>(body)) {
      thread_of(subject, process)->second.start = now;
    } else if (std::holds_alternative<event::ThreadExit>(body)) {
      end_thread(thread_of(subject, process), now);
    } else if (std::holds_alternative<event::Exit>(body)) {
      for (auto at = threads_.lower_bound({process.index, 0});
           at != threads_.end() && at->first.first == process.index;) {
        end_thread(at++, now);
      }
    }
  }

  // Leaves the entry and its arguments open.
  JsonWriter& instant(std::string_view name, Track track) {
    entry("i", "process", name, track, runs_.now()).field("s", "t");
    return args();
  }

  void add_exec(const event::Exec& exec, Track track) {
    instant("exec", track);
    if (const auto exe = text_of(exec.exe)) json_.field("exe", exe);
    if (const auto argv = words_of(exec.argv)) json_.field("argv", argv);
    if (const auto cwd = text_of(exec.cwd)) json_.field("cwd", cwd);
    write_flaws("partial", flaws_of(exec));
    json_.close().close();
  }

  // Spans that are paired by an argument can cross on one thread. A viewer would drop them from
  // its track, so they go on an asynchronous one.
  void add_span(const event::Span& span, Thread& thread, const ProcessRecord& process,
                Track track) {
    const std::string_view provider = span.marker.info->provider;
    const std::string_view name = span.marker.info->name;
    const Moment end = runs_.now();
    const Moment begin = end - static_cast<std::int64_t>(span.duration_ns);
    Moment& earliest = shown_[process.index].earliest;
    earliest = std::min(earliest, begin);
    // Another job's copy of a span would seem to be inside it.
    if (!thread.job) thread.job = runs_.job();
    if (thread.job == runs_.job() && begin >= thread.start.value_or(begin) &&
        thread.nesting.admit(begin, end)) {
      slice(provider, name, track, begin, end);
      close_with(span.marker, span.unfinished);
      return;
    }
    entry("b", provider, name, track, begin).field("id", ++last_id_);
    close_with(span.marker, span.unfinished);
    entry("e", provider, name, track, end).field("id", last_id_).close();
  }

  // Names its track when it is new or renamed. The leader's is named with the process.
  Threads::iterator thread_of(Subject subject, const ProcessRecord& process) {
    // Without --threads, no event says that a thread has ended.
    if (threads_.size() > kMaxThreads) {
      while (!threads_.empty()) end_thread(threads_.begin(), runs_.now());
    }
    const auto [thread, is_new] = threads_.try_emplace({process.index, subject.tid});
    if (subject.tid == process.pid) return thread;
    const std::string name = valid_utf8(subject.process->comm);
    if (is_new || thread->second.name != name) {
      thread->second.name = name;
      metadata("thread_name", track_of(process, subject.tid), "name", name);
    }
    return thread;
  }

  void end_thread(Threads::iterator at, Moment time) {
    const auto& [key, thread] = *at;
    if (thread.start) {
      slice("thread", thread.name, track_of(processes_.all()[key.first], key.second), *thread.start,
            std::max(time, *thread.start))
          .close();
    }
    threads_.erase(at);
  }

  void write_process(const TreeNode& node, std::size_t order) {
    const ProcessRecord& process = *node.process;
    const Track track = track_of(process);
    const std::string command = fitted(process.command(), kNameWidth);
    metadata("process_name", track, "name",
             track.pid == process.pid ? command : fmt::format("{} (pid {})", command, process.pid));
    metadata("process_sort_index", track, "sort_index", order);
    metadata("thread_name", track, "name", process.comm);

    const Moment begin =
        std::min(std::max(process.start, runs_.begin()), shown_[process.index].earliest);
    slice("process", command, track, begin, std::max(begin, process.end(runs_.end())));
    json_.key("args").open_object();
    write_process_fields(process, json_);
    json_.close().close();
    if (node.parent != nullptr) write_arrow(*node.parent, process, begin);
  }

  // An arrow binds to the slice that is open at each end, so it leaves from one made for it.
  void write_arrow(const ProcessRecord& parent, const ProcessRecord& child, Moment time) {
    const Track from = track_of(parent, child.ptid);
    slice("process", "fork", from, time, time + 1).key("args").open_object();
    json_.field("child", child.pid).close().close();
    entry("s", "process", "fork", from, time).field("id", ++last_id_).close();
    entry("f", "process", "fork", track_of(child), time).field("id", last_id_);
    json_.field("bp", "e").close();
  }

  const Destination& out_;
  JsonWriter json_;
  Runs runs_;
  Gaps gaps_{runs_};
  std::optional<Track> gap_track_;
  Processes processes_{runs_};
  std::vector<Shown> shown_;  // by ProcessRecord::index
  std::unordered_set<std::int32_t> pids_;
  Threads threads_;
  std::int64_t next_spare_pid_ = kFirstSparePid;
  std::uint64_t last_id_ = 0;
  bool begun_ = false;
  bool has_counters_ = false;
};

}  // namespace

Result<> export_perfetto(const Source& source, Destination& out) {
  Perfetto perfetto(out);
  const Result<ReadTotals> totals = read_recording(source, perfetto);
  PROCTAP_TRY(totals);
  perfetto.finish(*totals);
  out.write("\n");
  return {};
}

}  // namespace proctap::report
