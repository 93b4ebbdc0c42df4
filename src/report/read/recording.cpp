#include "report/read/recording.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "proctap/event.h"
#include "report/read/damaged_files.h"
#include "report/read/decoder.h"
#include "report/read/inputs.h"
#include "report/read/parsed_lines.h"
#include "report/read/progress.h"
#include "report/read/seen_lines.h"
#include "report/read/slice.h"
#include "report/read/window.h"

namespace proctap::report {
namespace {

constexpr std::uint64_t kMaxWarnings = 10;
constexpr std::string_view kMendHint = "mend or remove that line, or pass --skip-bad-lines";
constexpr std::string_view kFormatHint =
    "a recording has one JSON object on each line, as `proctap trace --format json` writes; "
    "`jq -c` keeps it so";

std::optional<std::uint64_t> total_size(const std::vector<Input>& inputs) {
  std::uint64_t total = 0;
  for (const Input& input : inputs) {
    if (!input.size) return std::nullopt;
    total += *input.size;
  }
  return total;
}

// In `proctap trace ... | proctap report`, Ctrl-C is meant for the tracer, which then closes the
// pipe. A second one ends this process too.
void ignore_first_interrupt() {
  struct sigaction action {};
  if (::sigaction(SIGINT, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = [](int /*signal*/) {};
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  ::sigaction(SIGINT, &action, nullptr);
}

class Reading {
 public:
  Reading(const Source& source, LineSink& sink, Window window, std::optional<std::uint64_t> size)
      : source_(source), sink_(sink), progress_(size), damaged_(window) {}

  Result<> read(const Input& input) {
    name_ = input.name;
    has_events_ = false;
    ParsedLines reader(input);
    while (!sink_.closed()) {
      if (!reader.has_line()) sink_.flush();
      const Result<const ParsedLine*> next = reader.next();
      if (!next) return next.error().within(name_);
      const ParsedLine& line = **next;
      if (line.follows_hole) damaged_.add_hole();
      if (line.kind == TextLine::Kind::end) break;
      if (Result<> taken = take(line); !taken && !reader.skip_if_damaged()) return taken;
      if (source_.shows_progress) progress_.show(bytes_before_ + reader.bytes_read(), events_);
    }
    bytes_before_ += reader.bytes_read();
    damaged_.end_file(reader.damage());
    if (reader.damage()) tell_of(reader.damage());
    return judge_cut_line(true);
  }

  [[nodiscard]] std::uint64_t events() const { return events_; }
  ReadTotals totals() {
    totals_.missing_lines = seen_.missing();
    totals_.damaged_files = damaged_.count();
    return totals_;
  }

 private:
  void tell_of(Damage damage) {
    progress_.clear();
    print_warning({fmt::format("{} is {}", name_, damage.is_corrupt ? "corrupt" : "cut short"),
                   damage.gave_unchecked
                       ? "it was read up to where that shows, so its last lines may be altered"
                       : "its whole lines were read, and the rest is lost"});
  }

  Result<> take(const ParsedLine& line) {
    if (line.kind == TextLine::Kind::too_long) {
      return reject(line.number, fmt::format("it is longer than {} MiB", kMaxLineBytes >> 20U));
    }
    if (const std::optional<JsonFault>& fault = line.fault) {
      if (!fault->cut_short || !line.text.starts_with('{'))
        return reject(line.number, fault->cause);
      PROCTAP_TRY(judge_cut_line(could_be_start(line.text)));
      cut_line_ = line.number;
      return {};
    }
    const Result<const Line*> decoded = decoder_.decode(*line.json);
    if (!decoded) return reject(line.number, decoded.error().cause);
    const auto& [event, seq, schema] = **decoded;
    const auto* const start = event ? std::get_if<event::Start>(&event->body) : nullptr;
    PROCTAP_TRY(judge_cut_line(start != nullptr));
    if (schema > kSchemaVersion) {
      return Error{
          fmt::format("{}: line {}: the events are of schema {}, and this proctap reads {}", name_,
                      line.number, schema, kSchemaVersion),
          "read it with a newer proctap"};
    }
    has_events_ = true;
    if (event) damaged_.add_event(event->unix_ns);
    const bool changes_run = start != nullptr && seen_.switch_to_run(start->run_id);
    const bool seen = seq && !seen_.add(*seq);
    if (seen && !changes_run) return {};
    if (seen) ++totals_.repeated_starts;
    ++(event ? events_ : totals_.unknown_events);
    const bool repeat = event && !std::holds_alternative<event::Marker>(event->body) &&
                        (*line.json)["repeat"].is_true();
    const RecordedLine taken{event ? &*event : nullptr, seq, repeat, seen, line.text};
    sink_.preview(taken);
    sink_.take(taken);
    return {};
  }

  // On a full disk, the `start` after a torn line may be torn as well.
  static bool could_be_start(std::string_view text) {
    constexpr std::string_view kStart = R"({"type":"start")";
    return text.starts_with(kStart) || kStart.starts_with(text);
  }

  // A line that stops short is torn if it was the last thing that its run wrote to the file.
  Result<> judge_cut_line(bool run_ended) {
    const std::optional<std::uint64_t> number = std::exchange(cut_line_, std::nullopt);
    if (!number) return {};
    if (!run_ended) return complain(*number, "its JSON stops short");
    if (sink_.minds_next()) ++totals_.torn_lines;
    return {};
  }

  Result<> reject(std::uint64_t number, std::string_view cause) {
    PROCTAP_TRY(judge_cut_line(false));
    return complain(number, cause);
  }

  Result<> complain(std::uint64_t number, std::string_view cause) {
    const std::string message = fmt::format("{}: line {}: {}", name_, number, cause);
    if (!source_.skip_bad_lines) {
      return Error{message, std::string(has_events_ ? kMendHint : kFormatHint)};
    }
    if (sink_.minds_next()) ++totals_.bad_lines;
    if (++warnings_ <= kMaxWarnings) {
      progress_.clear();
      print_warning({message, warnings_ == kMaxWarnings ? "further ones are only counted" : ""});
    }
    return {};
  }

  const Source& source_;
  LineSink& sink_;
  Progress progress_;
  Decoder decoder_;
  SeenLines seen_;
  DamagedFiles damaged_;
  ReadTotals totals_;
  std::uint64_t events_ = 0;
  std::string name_;
  std::optional<std::uint64_t> cut_line_;
  std::uint64_t bytes_before_ = 0;
  std::uint64_t warnings_ = 0;
  bool has_events_ = false;  // in the present file
};

class EventsOnly final : public LineSink {
 public:
  explicit EventsOnly(Sink& sink) : sink_(sink) {}

  void take(const RecordedLine& line) override {
    if (line.event != nullptr) sink_.write(*line.event);
  }
  [[nodiscard]] bool closed() const override { return sink_.closed(); }

 private:
  Sink& sink_;
};

Result<ReadTotals> read_inputs(const Source& source, const std::vector<Input>& inputs,
                               Window window, LineSink& sink) {
  Reading reading(source, sink, window, total_size(inputs));
  for (const Input& input : inputs) PROCTAP_TRY(reading.read(input));
  if (reading.events() == 0) {
    return Error{fmt::format("there are no proctap events in {}",
                             inputs.size() == 1 ? inputs.front().name : "these files"),
                 "make a recording with `proctap trace -o FILE ...`"};
  }
  return reading.totals();
}

}  // namespace

Result<ReadTotals> read_recording(const Source& source, LineSink& sink) {
  Result<std::vector<Input>> inputs = open_inputs(source.files);
  PROCTAP_TRY(inputs);
  if (std::ranges::any_of(*inputs, &Input::is_pipe)) ignore_first_interrupt();
  if (source.filter.is_empty()) return read_inputs(source, *inputs, Window(), sink);

  const Result<Window> window = window_of(source.filter, *inputs);
  PROCTAP_TRY(window);
  Slice slice(source.filter, *window, sink);
  Result<ReadTotals> totals = read_inputs(source, *inputs, *window, slice);
  if (!totals || sink.closed()) return totals;
  PROCTAP_TRY(slice.finish());
  totals->missing_lines = slice.missing_lines();
  totals->repeated_starts = 0;
  sink.flush();
  for (const Error& warning : slice.warnings()) print_warning(warning);
  return totals;
}

Result<ReadTotals> read_recording(const Source& source, Sink& sink) {
  EventsOnly events(sink);
  return read_recording(source, events);
}

}  // namespace proctap::report
