#include "cli/show.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "cli/recorded_markers.h"
#include "output/format/formatter.h"
#include "report/model/gaps.h"
#include "report/read/recording.h"
#include "report/render/destination.h"
#include "report/words.h"

namespace proctap::cli {
namespace {

class Shown final : public report::LineSink {
 public:
  Shown(output::Format format, report::Destination& out) : format_(format), out_(out) {}

  void take(const report::RecordedLine& line) override {
    if (line.event == nullptr) {
      // Its number must not seem skipped, and only its own line can be as it was.
      if (format_ == output::Format::json) out_.write(fmt::format("{}\n", line.text));
      return;
    }
    Event event = *line.event;
    runs_.write(event);
    gaps_.write(event);
    const bool begins_run = std::holds_alternative<event::Start>(event.body) && !line.repeat;
    if (!formatter_ || begins_run || markers_.clear_if_full()) {
      formatter_ = output::formatter_for(format_, out_.is_terminal());
    }
    markers_.describe(event);
    auto* const present = std::get_if<event::Present>(&event.body);
    if (present != nullptr && format_ != output::Format::json) {
      present->argv.words = report::without_padding(present->argv.words);
    }
    seq_ = line.seq.value_or(seq_);
    buffer_.shrink_to(0);
    formatter_->append(buffer_, event, {seq_++, line.repeat});
    out_.write(buffer_.view());
  }

  void flush() override { out_.flush(); }
  [[nodiscard]] bool closed() const override { return out_.closed(); }

  // What is missing is told apart from the lines too, since they may be piped through grep.
  void warn(const report::ReadTotals& totals, bool is_slice) {
    runs_.set_read_totals(totals);
    for (const std::string& sentence : report::describe(runs_.loss())) print_warning({sentence});
    if (const auto sentence = report::describe(gaps_)) print_warning({*sentence});
    if (totals.unknown_events == 0 || (format_ == output::Format::json && !is_slice)) return;
    print_warning({fmt::format("left out {} of unknown type",
                               report::counted(totals.unknown_events, "event")),
                   "a newer proctap may know them"});
  }

 private:
  output::Format format_;
  report::Destination& out_;
  std::unique_ptr<output::Formatter> formatter_;
  RecordedMarkers markers_{/*with_words=*/format_ != output::Format::json};
  output::Buffer buffer_;
  std::uint64_t seq_ = 0;  // for a line that has been stripped of its own
  report::Runs runs_;
  report::Gaps gaps_{runs_};
};

}  // namespace

Result<> run_show(const InputRequest& input, const ShowRequest& request) {
  Result<report::Source> source = source_of(input);
  PROCTAP_TRY(source);
  const auto out = report::Destination::open(request.output, input.files);
  PROCTAP_TRY(out);
  source->shows_progress = !request.output.empty();  // a pager may be using the terminal
  Shown shown(request.format, **out);
  const Result<report::ReadTotals> totals = report::read_recording(*source, shown);
  shown.flush();
  PROCTAP_TRY(totals);
  if (!shown.closed()) shown.warn(*totals, !source->filter.is_empty());
  return (*out)->commit();
}

}  // namespace proctap::cli
