#include "cli/export_otlp.h"

#include <fmt/format.h>

#include <string>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "cli/recorded_markers.h"
#include "output/otlp/otlp_format.h"
#include "report/model/runs.h"
#include "report/words.h"

namespace proctap::cli {
namespace {

class OtlpExport final : public report::LineSink {
 public:
  explicit OtlpExport(report::Destination& out) : out_(out) {}

  void preview(const report::RecordedLine& line) override {
    if (line.event == nullptr) return;
    const auto* const start = std::get_if<event::Start>(&line.event->body);
    if (start != nullptr && (start->run_id != run_id_ || run_id_.empty())) {
      end_run();
      run_id_ = start->run_id;
    }
    formatter_.learn(*line.event, line.repeat);
  }

  void take(const report::RecordedLine& line) override {
    if (line.event == nullptr) return;
    Event event = *line.event;
    runs_.write(event);
    if (markers_.clear_if_full()) formatter_.forget_markers();
    markers_.describe(event);
    seq_ = line.seq.value_or(seq_);
    formatter_.write(buffer_, event, {seq_++, line.repeat});
    pass_on();
    if (std::holds_alternative<event::Summary>(event.body)) end_run();
  }

  void end_run() {
    formatter_.end_run(buffer_);
    pass_on();
  }

  void flush() override { out_.flush(); }
  [[nodiscard]] bool closed() const override { return out_.closed(); }

  void warn(const report::ReadTotals& totals) {
    runs_.set_read_totals(totals);
    for (const std::string& sentence : report::describe(runs_.loss())) print_warning({sentence});
    if (totals.unknown_events == 0) return;
    print_warning({fmt::format("left out {} of unknown type",
                               report::counted(totals.unknown_events, "event")),
                   "a newer proctap may know them"});
  }

 private:
  void pass_on() {
    out_.write(buffer_.view());
    buffer_.shrink_to(0);
  }

  report::Destination& out_;
  output::OtlpFormatter formatter_;
  RecordedMarkers markers_{/*with_words=*/true};
  output::Buffer buffer_;
  std::string run_id_;
  std::uint64_t seq_ = 0;  // for a line that has been stripped of its own
  report::Runs runs_;
};

}  // namespace

Result<> export_otlp(const report::Source& source, report::Destination& out) {
  OtlpExport exported(out);
  const Result<report::ReadTotals> totals = report::read_recording(source, exported);
  PROCTAP_TRY(totals);
  exported.end_run();
  if (!exported.closed()) exported.warn(*totals);
  return {};
}

}  // namespace proctap::cli
