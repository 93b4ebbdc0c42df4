#include "report/render/hit_details.h"

#include <fmt/core.h>

#include "base/value_text.h"
#include "report/model/erlang.h"
#include "report/model/event_values.h"
#include "report/model/postgresql.h"
#include "report/render/json_writer.h"
#include "report/words.h"

namespace proctap::report {
namespace {

class Details {
 public:
  void add(std::string_view name, std::string_view value) {
    for (const std::string_view text : {name, value}) {
      json_ += json_.empty() ? '[' : ',';
      append_quoted(json_, text);
    }
  }
  void add_if_known(std::string_view name, const std::optional<std::string>& value) {
    if (value && !value->empty()) add(name, *value);
  }
  std::string json() && { return json_.empty() ? "[]" : std::move(json_) + "]"; }

 private:
  std::string json_;
};

std::string stack_text(std::span<const Frame> stack) {
  std::string text;
  for (const Frame& frame : stack) {
    text += fmt::format("{}{}{}  {}", text.empty() ? "" : "\n",
                        frame.function.empty() ? "?" : frame.function,
                        frame.inlined ? " (inlined)" : fmt::format("+{:#x}", frame.offset),
                        frame.file.empty() ? fmt::format("{:#x}", frame.address) : frame.file);
    if (frame.source.empty()) continue;
    text.append("\n  at ").append(frame.source);
    if (frame.line != 0) text += fmt::format(":{}", frame.line);
  }
  return valid_utf8(text);
}

Details hit_details(const event::Marker& marker, std::string_view job) {
  Details details;
  for (const Argument& argument : arguments_of(marker)) details.add(argument.name, argument.value);
  details.add_if_known(" module", valid_utf8(marker.info->module));
  details.add(" thread", valid_utf8(marker.process.comm));
  details.add_if_known(" job", valid_utf8(job));
  for (const Flaw& flaw : flaws_of(marker)) {
    details.add(" partial", fmt::format("{}: {}", flaw.field, flaw.reason));
  }
  if (has_stack(marker)) details.add(" stack", stack_text(marker.stack));
  return details;
}

}  // namespace

std::string details_of(const event::Marker& marker, std::string_view job) {
  Details details = hit_details(marker, job);
  details.add_if_known(" crash", crash_reason(marker));
  return std::move(details).json();
}

std::string details_of(const event::Span& span, std::string_view job) {
  Details details = hit_details(span.marker, job);
  if (const auto shape = shape_of(span.marker)) details.add(" shape", *shape);
  if (span.unfinished) details.add(" unfinished", "its end never came");
  return std::move(details).json();
}

std::string details_of(const event::Lost& lost) {
  Details details;
  details.add("count", std::to_string(lost.count));
  return std::move(details).json();
}

std::string details_of(const GapRecord& gap) {
  Details details;
  if (gap.file) details.add("file", *gap.file);
  details.add("detail", gap.detail);
  if (gap.pid) details.add("pid", std::to_string(*gap.pid));
  if (gap.count > 1) details.add("merged", std::to_string(gap.count));
  if (!gap.end) details.add(" unfinished", "its end is not in the recording");
  return std::move(details).json();
}

std::string details_of(const event::Warning& warning) {
  Details details;
  details.add("cause", valid_utf8(warning.cause));
  if (!warning.hint.empty()) details.add(" hint", valid_utf8(warning.hint));
  return std::move(details).json();
}

std::string details_of(const event::Signal& signal) {
  Details details;
  details.add(" target", valid_utf8(signal.process.comm));
  if (const auto& sender = signal.sender) {
    details.add("sender", valid_utf8(sender->comm));
    if (sender->pid != 0) details.add(" sender_pid", std::to_string(sender->pid));
    details.add_if_known(" sender_exe", text_of(sender->exe));
    if (sender->uid != kUnknownUid) details.add(" sender_uid", std::to_string(sender->uid));
  }
  return std::move(details).json();
}

std::string details_of(const event::ExecFailed& failure) {
  Details details;
  details.add("filename", text_of(failure.filename).value_or("null"));
  if (const auto argv = words_of(failure.argv)) details.add(" command", command_text(*argv));
  details.add_if_known(" cwd", text_of(failure.cwd));
  return std::move(details).json();
}

std::string details_of(const event::Dump& dump, std::string_view job) {
  Details details;
  details.add("trigger", valid_utf8(dump.trigger));
  details.add("events", std::to_string(dump.events));
  if (dump.process) details.add("pid", std::to_string(dump.process->pid));
  details.add_if_known(" job", valid_utf8(job));
  return std::move(details).json();
}

std::string details_of(const Run& run, std::string_view began) {
  Details details;
  details.add_if_known("host", run.host);
  details.add(" began", began);
  details.add_if_known(" run_id", run.id);
  details.add_if_known(" kernel", run.kernel);
  details.add_if_known(" version", run.version);
  if (!run.has_summary) details.add(" unfinished", "it has no summary");
  return std::move(details).json();
}

}  // namespace proctap::report
