#include "output/otlp/otlp_format.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <string>

#include "base/signal_name.h"
#include "output/format/json_values.h"
#include "output/otlp/statistics.h"

namespace proctap::output {
namespace {

// The process in whose span the event's log record belongs, if there is one. The parent of a
// `present` may be yet to come, a `match` need not be of a target, and an `attach` may come before
// the first line of its process.
template <typename Body>
const Process* owner_of(const Body& body) {
  constexpr bool kIsPlaced =
      !std::same_as<Body, event::Present> && !std::same_as<Body, event::Match>;
  if constexpr (requires { body.process.has_value(); }) {
    return body.process ? &*body.process : nullptr;
  } else if constexpr (kIsPlaced && requires { body.process; }) {
    return &body.process;
  } else {
    return nullptr;
  }
}

bool is_trouble(const EventBody& body) {
  return std::holds_alternative<event::Lost>(body) || std::holds_alternative<event::Gap>(body) ||
         std::holds_alternative<event::Warning>(body);
}

void append_ids(Buffer& out, const otlp::Id& trace, const otlp::Id& span) {
  trace.append_trace(out << R"("traceId":)");
  span.append_span(out << R"(,"spanId":)");
}

}  // namespace

void OtlpFormatter::write(Buffer& out, const Event& event, Place place) {
  latest_unix_ns_ = std::max(latest_unix_ns_, event.unix_ns);
  open_.observe(event, place.repeat);
  std::visit([&](const auto& body) { this->write_body(out, event, place, body); }, event.body);
}

void OtlpFormatter::write_body(Buffer& out, const Event& event, Place place, const auto& body) {
  using Body = std::decay_t<decltype(body)>;
  if constexpr (std::same_as<Body, event::Stats>) {
    request_.append(out, otlp::Request::kMetrics, event.job,
                    [&] { otlp::append_metrics(out, body, event.unix_ns); });
  } else {
    if constexpr (std::same_as<Body, event::Untracked>) {
      write_unfinished(out, *open_.find(event.job, body.process), event.unix_ns);
    } else if constexpr (std::same_as<Body, event::Summary>) {
      write_all_unfinished(out);
      has_summary_ = true;
    }
    attributes_.clear();
    attributes_.field("seq", place.seq);
    attributes_.field("boot_ns", event.boot_ns);
    attributes_.field("repeat", place.repeat, kOmitIfEmpty);
    if constexpr (std::same_as<Body, event::Start>) {
      request_.describe(&body);
    } else {
      visit_fields(attributes_, body);
    }
    if constexpr (std::same_as<Body, event::Exit>) {
      write_exit(out, event, body);
    } else if constexpr (std::same_as<Body, event::Span>) {
      const MarkerInfo& info = *body.marker.info;
      const std::string name =
          (info.module.empty() ? info.provider : info.module) + ':' + info.name;
      write_span(out, event.job, traces_.of_span(event, body), name,
                 {event.unix_ns, body.duration_ns});
    } else {
      write_log(out, event, place, owner_of(body));
    }
  }
}

void OtlpFormatter::write_exit(Buffer& out, const Event& event, const event::Exit& exit) {
  const otlp::OpenSpans::Span& span = *open_.find(event.job, exit.process);
  const std::string_view name =
      otlp::program_name(exit.exe, span.program ? span.program->name : exit.process.comm);
  attributes_.add("process.executable.name", name);
  std::string error, failure;
  if (const int status = exit.wait_status; WIFSIGNALED(status)) {
    error = signal_name(WTERMSIG(status));
    failure = fmt::format("killed by {}", error);
  } else if (WIFEXITED(status) && WEXITSTATUS(status) != 0) {
    error = std::to_string(WEXITSTATUS(status));
    failure = fmt::format("exit code {}", error);
  }
  attributes_.field("error", error, kOmitIfEmpty);
  if (span.parent) {
    attributes_.process_id("parent_id", span.parent->pid, span.parent->start_ns, kNullIfEmpty);
  }
  if (span.container && !exit.process.container)
    attributes_.add("container.id", span.container->id);
  if (span.program) attributes_.merge(span.program->attributes);
  write_span(out, event.job, traces_.of_process(event.job, span.pid, span.start_ns), name,
             {event.unix_ns, exit.duration_ns}, failure);
}

void OtlpFormatter::write_unfinished(Buffer& out, const otlp::OpenSpans::Span& span,
                                     std::int64_t unix_ns) {
  const std::string_view name = span.program ? span.program->name : span.comm;
  const Process process = span.process();
  attributes_.clear();
  visit_fields(attributes_, process);
  if (span.parent) visit_fields(attributes_, *span.parent);
  attributes_.add("process.executable.name", name);
  attributes_.field("unfinished", true);
  if (span.program) attributes_.merge(span.program->attributes);
  const std::int64_t duration_ns = std::max<std::int64_t>(unix_ns - span.started_unix_ns, 0);
  write_span(out, span.job, traces_.of_process(span.job, span.pid, span.start_ns), name,
             {unix_ns, static_cast<std::uint64_t>(duration_ns)});
}

void OtlpFormatter::write_all_unfinished(Buffer& out) {
  open_.for_each_open(
      [&](const otlp::OpenSpans::Span& span) { write_unfinished(out, span, latest_unix_ns_); });
}

void OtlpFormatter::end_run(Buffer& out) {
  if (!std::exchange(has_summary_, false)) write_all_unfinished(out);
  open_.clear();
  latest_unix_ns_ = 0;
}

// These two write `attributes_`.

void OtlpFormatter::write_span(Buffer& out, std::string_view job, const otlp::SpanContext& context,
                               std::string_view name, Extent extent, std::string_view failure) {
  request_.append(out, otlp::Request::kSpans, job, [&] {
    append_ids(out << '{', context.trace, context.span);
    if (context.parent && context.parent->trace == context.trace) {
      context.parent->span.append_span(out << R"(,"parentSpanId":)");
    } else if (context.parent) {
      append_ids(out << R"(,"links":[{)", context.parent->trace, context.parent->span);
      out << "}]";
    }
    append_quoted(out << R"(,"name":)", name.empty() ? "process" : name);
    out << R"(,"kind":1,)";  // internal
    otlp::append_time(out, "startTimeUnixNano", extent.end_unix_ns, extent.duration_ns);
    otlp::append_time(out, "endTimeUnixNano", extent.end_unix_ns);
    attributes_.append_to(out);
    if (!failure.empty()) out << R"(,"status":{"code":2,"message":")" << failure << "\"}";
    out << '}';
  });
}

void OtlpFormatter::write_log(Buffer& out, const Event& event, Place place,
                              const Process* process) {
  scratch_.shrink_to(0);
  sentences_->append(scratch_, event, place);
  request_.append(out, otlp::Request::kLogs, event.job, [&] {
    otlp::append_time(out << '{', "timeUnixNano", event.unix_ns);
    out << R"("eventName":"proctap.)" << kEventNames.at(event.body.index()) << "\",";
    out << (is_trouble(event.body) ? R"("severityNumber":13,"severityText":"WARN",)"
                                   : R"("severityNumber":9,"severityText":"INFO",)");
    if (process != nullptr) {
      const otlp::SpanContext span = traces_.of_process(event.job, process->pid, process->start_ns);
      append_ids(out, span.trace, span.span);
      out << ',';
    }
    append_quoted(out << R"("body":{"stringValue":)",
                  scratch_.view().substr(0, scratch_.view().find('\n')));
    attributes_.append_to(out << "},");
    out << '}';
  });
}

std::unique_ptr<Formatter> otlp_formatter() { return std::make_unique<OtlpFormatter>(); }

}  // namespace proctap::output
