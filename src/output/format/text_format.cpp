// Events for people: the formats `text` and `bare`.
#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <ctime>
#include <limits>

#include "base/duration_text.h"
#include "base/owned_container.h"
#include "base/rfc3339.h"
#include "base/shell_word.h"
#include "base/signal_name.h"
#include "output/format/formatter.h"
#include "output/format/hits.h"
#include "output/format/messages.h"
#include "output/format/missing.h"
#include "output/format/scalars.h"

namespace proctap::output {
namespace {

constexpr std::string_view kDim = "\x1b[2m";
constexpr std::string_view kRed = "\x1b[1;31m";
constexpr std::string_view kGreen = "\x1b[32m";
constexpr std::string_view kYellow = "\x1b[33m";
constexpr std::string_view kBlue = "\x1b[34m";
constexpr std::string_view kCyan = "\x1b[36m";
constexpr std::string_view kPlain = "\x1b[0m";

constexpr std::size_t kPidWidth = 7;
constexpr std::size_t kNameWidth = 15;
constexpr std::size_t kShortId = 12;

void append_command(Buffer& out, Text exe, const Argv& argv) {
  append_shown(out, exe);
  const bool cut = argv.state == ValueState::truncated;
  if (argv.state == ValueState::null) return;
  out << ':';
  for (const std::string_view& word : argv.words) {
    const bool is_cut = cut && &word == &argv.words.back();
    append_shown(out << ' ', {shell_word(is_cut ? without_cut_character(word) : word)});
  }
  if (argv.state != ValueState::whole) append_shown(out << ' ', {{}, argv.state});
}

Buffer& append_sender(Buffer& out, const Sender& sender) {
  append_shown(out, {sender.comm});
  append_shown(out << " (pid " << sender.pid << ", uid " << sender.uid << ", ", sender.exe);
  return out << ')';
}

void append_fault(Buffer& out, const Fault& fault) {
  append_shown(out << "    ", {fault.code});
  if (fault.address) append_address(out << " at ", *fault.address);
  append_stack(out << " in thread " << fault.tid << '\n', fault.stack, fault.stack_truncated);
}

std::string local_time(std::int64_t unix_ns, const char* format) {
  const std::time_t second = SplitTime(unix_ns).second;
  std::tm local{};
  ::localtime_r(&second, &local);
  std::string text(64, '\0');
  text.resize(std::strftime(text.data(), text.size(), format, &local));
  return text;
}

class TextFormatter final : public Formatter {
 public:
  TextFormatter(bool colour, bool has_columns) : colour_(colour), has_columns_(has_columns) {}

  void append(Buffer& out, const Event& event, Place place) override {
    out_ = &out;
    event_ = &event;
    repeat_ = place.repeat;
    if (!std::holds_alternative<event::Stats>(event.body)) table_.interrupt();
    std::visit([this](const auto& body) { this->line(body); }, event.body);
  }

 private:
  [[nodiscard]] std::string_view style(std::string_view code) const {
    return colour_ ? code : std::string_view();
  }

  void pad(std::size_t used, std::size_t width) {
    *out_ << std::string_view("                ").substr(0, width - std::min(used, width));
  }

  // The columns before the message. Without a process, the line is about proctap itself.
  Buffer& columns(const Process* process) {
    Buffer& out = *out_;
    if (!has_columns_) return out;
    const SplitTime moment(event_->unix_ns);
    if (moment.second != second_) {
      second_ = moment.second;
      second_text_ = local_time(event_->unix_ns, "%H:%M:%S.");
    }
    out << style(kDim) << second_text_;
    out.commit(put_eight_digits(out.room(8), moment.nanosecond / 10) - 2);
    out << style(kPlain) << ' ';

    pid_.shrink_to(0);
    if (process != nullptr) pid_ << process->pid;
    if (process == nullptr) pid_ << '-';
    pad(pid_.size(), kPidWidth);
    out << pid_.view() << ' ' << style(process != nullptr ? kCyan : kDim);

    const std::size_t start = out.size();
    append_shown(out, {process != nullptr ? process->comm : "proctap"});
    const std::string_view name = out.view().substr(start);
    const auto begins_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80; };
    pad(static_cast<std::size_t>(std::count_if(name.begin(), name.end(), begins_character)),
        kNameWidth);
    out << style(kPlain) << ' ';
    if (!event_->job.empty()) {
      append_shown(out << '[', {event_->job});
      out << "] ";
    }
    if (process == nullptr || !process->container) return out;
    Container container = *process->container;
    container.id = container.id.substr(0, kShortId);
    append_shown(out << '<', {full_name(container)});
    return out << "> ";
  }

  // The columns, and the event's type as the message's first word.
  Buffer& begin(const Process* process, std::string_view colour) {
    return columns(process) << style(colour) << kEventNames[event_->body.index()] << style(kPlain);
  }

  void end_with(std::string_view lead, std::string_view text) {
    append_shown(*out_ << lead, {text});
    *out_ << '\n';
  }

  template <typename Body>
  void program(const Body& body, std::string_view colour) {
    append_command(begin(&body.process, colour) << ' ', body.exe, body.argv);
    if (!body.container_id.empty()) {
      append_shown(*out_ << " (container ", {body.container_id.substr(0, kShortId)});
      *out_ << ')';
    }
    *out_ << '\n';
  }

  Buffer& armed(const event::Armed& armed) {
    Buffer& out = begin(armed.process ? &*armed.process : nullptr, kDim);
    append_shown(out << ' ', {armed.file});
    return out << ", " << armed.sites << (armed.sites == 1 ? " site" : " sites");
  }

  void line(const event::Start& body) {
    Buffer& out = begin(nullptr, kDim);
    append_shown(out << " version ", {body.version});
    append_shown(out << " on ", {body.host});
    append_shown(out << ", Linux ", {body.kernel});
    out << ", " << local_time(event_->unix_ns, "%F %Z") << (repeat_ ? " (continued)\n" : "\n");
  }

  void line(const event::Present& body) { program(body, kBlue); }
  void line(const event::Exec& body) { program(body, kGreen); }
  void line(const event::Ready& /*body*/) { begin(nullptr, kDim) << '\n'; }
  void line(const event::Marker& body) { messages_.append(columns(&body.process), body); }
  void line(const event::Span& body) { messages_.append(columns(&body.marker.process), body); }
  void line(const event::Detach& body) { armed(body.armed) << '\n'; }

  void line(const event::Fork& body) {
    begin(&body.process, kBlue) << " from " << body.parent.pid << '\n';
  }

  void line(const event::Comm& body) {
    Buffer& out = begin(&body.process, kBlue);
    if (body.tid != body.process.pid) out << " of thread " << body.tid;
    end_with(" was ", body.old_comm);
  }

  void line(const event::Exit& body) {
    Buffer& out = begin(&body.process, body.wait_status == 0 ? kGreen : kRed);
    if (WIFSIGNALED(body.wait_status)) {
      out << " by " << signal_name(WTERMSIG(body.wait_status));
      if (WCOREDUMP(body.wait_status) != 0) out << " (core dumped)";
    } else {
      out << " code " << WEXITSTATUS(body.wait_status);
    }
    out << fmt::format(" after {}, cpu {}, peak {:.1f} MiB\n", duration_text(body.duration_ns),
                       duration_text(body.user_ns + body.system_ns),
                       static_cast<double>(body.max_rss_kb) / 1024);
    if (body.killed_by) append_sender(out << "    sent by ", *body.killed_by) << '\n';
    if (body.oom_killed) {
      end_with(body.oom_cgroup.empty() ? "    out of memory" : "    out of memory in cgroup ",
               body.oom_cgroup);
    }
    if (body.fault) append_fault(out, *body.fault);
  }

  void line(const event::Signal& body) {
    Buffer& out = begin(&body.process, kYellow);
    append_shown(out << ' ', {body.signal});
    if (body.sender) append_sender(out << " from ", *body.sender);
    out << '\n';
  }

  void line(const event::ExecFailed& body) {
    append_shown(begin(&body.process, kRed) << ' ', {body.error});
    append_command(*out_ << ' ', body.filename, body.argv);
    *out_ << '\n';
  }

  void line(const event::Title& body) {
    append_shown(begin(&body.process, kBlue) << ' ', body.title);
    *out_ << '\n';
  }

  void line(const event::Dump& body) {
    Buffer& out = begin(body.process ? &*body.process : nullptr, kYellow);
    out << " of " << body.events << (body.events == 1 ? " event" : " events") << " since "
        << local_time(body.since_unix_ns, "%H:%M:%S");
    end_with(", on ", body.trigger);
  }

  void line(const event::Untracked& body) {
    begin(&body.process, kYellow);
    end_with(": ", body.reason);
  }

  void line(const event::ThreadStart& body) {
    begin(&body.process, kBlue) << ' ' << body.tid << " from " << body.ptid << '\n';
  }

  void line(const event::ThreadExit& body) {
    begin(&body.process, kBlue) << ' ' << body.tid << '\n';
  }

  void line(const event::Stats& body) {
    if (table_.begins_table(*event_)) StatsTable::append_heading(columns(nullptr), body);
    table_.append_row(*out_, body);
  }

  void line(const event::Attach& body) {
    Buffer& out = armed(body.armed);
    if (!body.via.empty()) append_shown(out << " in ", {body.via});
    if (body.late_ns) out << ", " << duration_text(*body.late_ns) << " late";
    out << '\n';
  }

  void line(const event::Stopped& body) {
    begin(&body.process, kYellow) << " for a debugger; to resume it: kill -CONT "
                                  << body.process.pid << '\n';
  }

  void line(const event::Match& body) {
    append_shown(begin(&body.process, kDim) << (body.matched ? " yes " : " no "), body.exe);
    end_with(": ", body.reason);
  }

  void line(const event::Lost& body) {
    begin(nullptr, kRed);
    end_with(" ", describe(body));
  }

  void line(const event::Gap& body) {
    begin(body.process ? &*body.process : nullptr, kRed);
    end_with(" ", describe(body));
  }

  void line(const event::Warning& body) {
    begin(nullptr, kYellow);
    end_with(": ", body.cause);
    if (!body.hint.empty()) end_with("    hint: ", body.hint);
  }

  void line(const event::Summary& body) {
    const bool whole = body.lost == 0 && body.leaked == 0 && body.gaps == 0;
    Buffer& out = begin(nullptr, whole ? kDim : kRed) << ' ';
    for (std::size_t type = 0; type < body.events.size(); ++type) {
      const std::string_view name = kEventNames.at(type);
      const bool told = name == "start" || name == "ready" || name == "lost" || name == "gap";
      if (body.events[type] == 0 || told) continue;
      out << body.events[type] << ' ' << name << ", ";
    }
    out << body.lost << " lost";
    if (body.gaps != 0) out << ", " << body.gaps << (body.gaps == 1 ? " gap" : " gaps");
    if (body.leaked != 0) out << ", " << body.leaked << " leaked";
    out << '\n';
    hits(body.hits);
    for (const std::string_view pattern : body.unmatched) end_with("    nothing matched ", pattern);
    for (const std::string_view selector : body.unmatched_selectors) {
      end_with("    no process matched ", selector);
    }
  }

  void hits(std::span<const MarkerHits> rows) {
    std::string_view heading = "       FIRED    WRITTEN   FILTERED       LOST  MARKER\n";
    std::size_t silent = 0;
    for (const auto& [name, row] : hits_by_name(rows)) {
      if (row.fired == 0) {
        ++silent;
        continue;
      }
      *out_ << std::exchange(heading, {})
            << fmt::format("{:>12} {:>10} {:>10} {:>10}", row.fired, row.written, row.filtered,
                           row.lost);
      end_with("  ", name.first + ':' + name.second);
    }
    if (silent == 0) return;
    *out_ << "    " << silent << (silent == 1 ? " marker" : " markers") << " never fired\n";
  }

  bool colour_, has_columns_;
  Messages messages_;
  StatsTable table_;
  Buffer pid_;
  std::int64_t second_ = std::numeric_limits<std::int64_t>::min();
  std::string second_text_;

  // During append():
  Buffer* out_ = nullptr;
  const Event* event_ = nullptr;
  bool repeat_ = false;
};

class BareFormatter final : public Formatter {
 public:
  void append(Buffer& out, const Event& event, Place /*place*/) override {
    if (const auto* const marker = std::get_if<event::Marker>(&event.body)) {
      messages_.append(out, *marker);
    } else if (const auto* const span = std::get_if<event::Span>(&event.body)) {
      messages_.append(out, *span);
    } else if (const auto* const stats = std::get_if<event::Stats>(&event.body)) {
      if (table_.begins_table(event)) StatsTable::append_heading(out, *stats);
      table_.append_row(out, *stats);
    }
  }

 private:
  Messages messages_;
  StatsTable table_;
};

}  // namespace

std::unique_ptr<Formatter> text_formatter(bool colour) {
  return std::make_unique<TextFormatter>(colour, /*has_columns=*/true);
}

std::unique_ptr<Formatter> sentence_formatter() {
  return std::make_unique<TextFormatter>(/*colour=*/false, /*has_columns=*/false);
}

std::unique_ptr<Formatter> bare_formatter() { return std::make_unique<BareFormatter>(); }

}  // namespace proctap::output
