#include "cli/input.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "base/text.h"
#include "catalog/pattern.h"
#include "options/quantity.h"
#include "report/read/recording.h"
#include "report/read/window.h"

namespace proctap::cli {
namespace {

Result<report::TimeBound> parse_bound(std::string_view flag, std::string_view text) {
  const std::string whole = fmt::format("{} '{}'", flag, text);
  text = trim(text);
  if (text.starts_with('+')) {
    const auto offset = options::parse_time(text.substr(1));
    if (!offset) return offset.error().within(whole);
    return report::TimeBound{report::TimeBound::Kind::after_begin, offset->count(), whole};
  }
  std::optional<report::TimeBound> bound = report::parse_date_or_clock(text);
  if (!bound) {
    return usage_error(whole + " is not a moment",
                       "write 03:14, 03:14:07.5, '2026-12-25 03:14' or an event's time; +90s "
                       "counts from the recording's start, and --last 5m from its end");
  }
  bound->text = whole;
  return *bound;
}

Result<report::NamePattern> parse_name_pattern(const std::string& text) {
  // The name of a C++ or Rust function, perhaps after its provider or its file.
  if (const std::size_t scope = text.find("::"); scope != std::string::npos) {
    const std::size_t colon = text.find(':');
    if (colon == scope) return report::NamePattern{"", text, text};
    return report::NamePattern{text.substr(0, colon), text.substr(colon + 1), text};
  }
  // A signature is passed over, so that the pattern of the trace can be given again.
  const Result<catalog::Pattern> pattern = catalog::parse_pattern(text);
  PROCTAP_TRY(pattern);
  return report::NamePattern{pattern->provider, pattern->name, pattern->text};
}

Result<> add_times(const InputRequest& request, report::Filter& filter) {
  if (request.since && request.last) {
    return usage_error("--since and --last both say where to begin", "leave one out");
  }
  if (request.last) filter.last_ns = request.last->count();
  if (request.since) {
    const Result<report::TimeBound> since = parse_bound("--since", *request.since);
    PROCTAP_TRY(since);
    filter.since = *since;
  }
  if (request.until) {
    const Result<report::TimeBound> until = parse_bound("--until", *request.until);
    PROCTAP_TRY(until);
    filter.until = *until;
  }
  return {};
}

}  // namespace

Result<report::Source> source_of(const InputRequest& request) {
  if (request.follow && request.pids.empty()) {
    return usage_error("--follow needs --pid",
                       "it adds descendants; to watch a file grow, pipe in `tail -n +1 -F FILE`");
  }
  report::Source source{
      request.files, request.skip_bad_lines, {request.pids, request.follow, request.jobs}};
  PROCTAP_TRY(add_times(request, source.filter));
  for (const std::string& text : request.markers) {
    Result<report::NamePattern> pattern = parse_name_pattern(text);
    PROCTAP_TRY(pattern);
    source.filter.markers.push_back(std::move(*pattern));
  }
  Result<where::Expression> expression = where::parse(request.where);
  PROCTAP_TRY(expression);
  source.filter.where = std::move(*expression);
  return source;
}

}  // namespace proctap::cli
