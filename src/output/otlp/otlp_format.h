// Events as OTLP JSON, one export request a line, for `--format otlp` and `export --to otlp`.
//
// An `exit` and a `span` are spans, a row of `stats` is metrics, and any other event is a log
// record. traces.h gives the ids, attributes.h the fields, and open_spans.h what an `exit` lacks.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "output/format/formatter.h"
#include "output/otlp/attributes.h"
#include "output/otlp/open_spans.h"
#include "output/otlp/request.h"
#include "output/otlp/traces.h"

namespace proctap::output {

// An event may be given again, with the opening lines of a new file in between. It then reads the
// same.
class OtlpFormatter final : public Formatter {
 public:
  void append(Buffer& out, const Event& event, Place place) override {
    learn(event, place.repeat);
    write(out, event, place);
  }
  void forget_command_lines() override { open_.forget_programs(); }

  // The two halves of append(). To give a part of a recording the ids that it has in the whole,
  // learn all events, and write some.
  void learn(const Event& event, bool repeat) { traces_.learn(event, repeat); }
  void write(Buffer& out, const Event& event, Place place);

  // For a run that may have had no `summary`: appends the spans of the processes that still run.
  void end_run(Buffer& out);

  // From here on, the ids of markers may stand for other ones.
  void forget_markers() { sentences_ = sentence_formatter(); }

 private:
  struct Extent {
    std::int64_t end_unix_ns = 0;
    std::uint64_t duration_ns = 0;
  };

  void write_body(Buffer& out, const Event& event, Place place, const auto& body);
  void write_exit(Buffer& out, const Event& event, const event::Exit& exit);
  void write_unfinished(Buffer& out, const otlp::OpenSpans::Span& span, std::int64_t unix_ns);
  void write_all_unfinished(Buffer& out);
  void write_span(Buffer& out, std::string_view job, const otlp::SpanContext& context,
                  std::string_view name, Extent extent, std::string_view failure = {});
  void write_log(Buffer& out, const Event& event, Place place, const Process* process);

  otlp::Traces traces_;
  otlp::OpenSpans open_{traces_};
  otlp::Request request_;
  otlp::Attributes attributes_;  // of the record that is being written
  std::unique_ptr<Formatter> sentences_ = sentence_formatter();
  Buffer scratch_;
  std::int64_t latest_unix_ns_ = 0;
  bool has_summary_ = false;
};

}  // namespace proctap::output
