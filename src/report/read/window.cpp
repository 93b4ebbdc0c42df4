#include "report/read/window.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "base/errors.h"
#include "base/event_fields.h"
#include "base/rfc3339.h"
#include "base/text.h"
#include "report/read/json.h"
#include "report/read/line_reader.h"

namespace proctap::report {
namespace {

constexpr std::int64_t kDayNs = 86'400 * SplitTime::kPerSecond;
constexpr Window kNothingRecorded{Window().until, Window().since};

// The instant at which a local clock shows what a clock of UTC shows at `unix_ns`.
std::int64_t as_local(std::int64_t unix_ns) {
  const SplitTime time(unix_ns);
  const std::time_t second = time.second;
  std::tm parts{};
  ::gmtime_r(&second, &parts);
  parts.tm_isdst = -1;
  return std::mktime(&parts) * SplitTime::kPerSecond + time.nanosecond;
}

// The one moment of the recording at which the clock showed it, or else the nearest.
Result<std::int64_t> clock_within(const TimeBound& bound, Window recorded) {
  const auto distance = [&](std::int64_t time) {
    return std::abs(time - std::clamp(time, recorded.since, recorded.until));
  };
  std::optional<std::int64_t> nearest;
  const std::int64_t first_day = recorded.since / kDayNs;
  for (std::int64_t day = first_day - 2; day <= first_day + 3; ++day) {
    const std::int64_t shown = day * kDayNs + bound.ns;
    const std::int64_t time = bound.kind == TimeBound::Kind::local_clock ? as_local(shown) : shown;
    if (nearest && distance(*nearest) == 0 && distance(time) == 0) {
      return usage_error(fmt::format("{}: the recording has that time on several days", bound.text),
                         fmt::format("put the date before it; the recording is from {} to {}",
                                     rfc3339(recorded.since), rfc3339(recorded.until)));
    }
    if (!nearest || distance(time) < distance(*nearest)) nearest = time;
  }
  return nearest.value_or(0);
}

Result<std::int64_t> instant_of(const TimeBound& bound, Window recorded) {
  switch (bound.kind) {
    case TimeBound::Kind::instant: return bound.ns;
    case TimeBound::Kind::after_begin: return recorded.since + std::min(bound.ns, kMaxNanoseconds);
    default: return clock_within(bound, recorded);
  }
}

Result<> replace_with_copy(Input& input) {
  const char* const variable = std::getenv("TMPDIR");
  const std::string folder = variable != nullptr && *variable != '\0' ? variable : "/tmp";
  const auto failure = [&] {
    const int code = errno;
    return system_error(fmt::format("cannot copy {} into {}", input.name, folder), code,
                        "name a file or another TMPDIR, or give --since and --until with a date");
  };
  std::string path = folder + "/proctap-XXXXXX";
  Fd copy(::mkostemp(path.data(), O_CLOEXEC));
  if (!copy || ::unlink(path.c_str()) != 0) return failure();
  std::string block(std::size_t{64} << 10U, '\0');
  for (input.size = 0;;) {
    const ssize_t got = TEMP_FAILURE_RETRY(::read(input.file.get(), block.data(), block.size()));
    if (got < 0) return system_error("cannot read " + input.name);
    if (got == 0) break;
    for (ssize_t done = 0, wrote = 0; done < got; done += wrote) {
      wrote = TEMP_FAILURE_RETRY(::write(copy.get(), block.data() + done, got - done));
      if (wrote < 0) return failure();
    }
    *input.size += static_cast<std::uint64_t>(got);
  }
  ::lseek(copy.get(), 0, SEEK_SET);
  input.file = std::move(copy);
  return {};
}

// The `time` of a line that is as proctap writes it, without parsing it; else empty.
std::string_view written_time(std::string_view line) {
  constexpr std::string_view kKey = R"(,"time":")";
  constexpr std::size_t kLength = std::string_view("2026-12-25T05:00:01.123456789Z").size();
  constexpr std::size_t kLatestStart = 64;
  const std::size_t at = line.substr(0, kLatestStart).find(kKey);
  if (!line.starts_with(R"({"type":")") || at == line.npos || line.find('{', 1) < at) return {};
  const std::string_view time = line.substr(at + kKey.size(), kLength + 1);
  return time.size() > kLength && time.ends_with("Z\"") ? time.substr(0, kLength) : "";
}

// Faults are left for the real reading, which names them. A gap may begin before the recording.
void widen_to_events(Window& recorded, const Input& input) {
  const int fd = input.file.get();
  const auto widen = [&](std::string_view text) {
    if (const std::optional<std::int64_t> time = parse_rfc3339(text)) {
      recorded = {std::min(recorded.since, *time), std::max(recorded.until, *time)};
    }
  };
  const off_t position = ::lseek(fd, 0, SEEK_CUR);
  LineReader reader(fd, input.name);
  JsonParser parser;
  std::string first, last;  // times in the written form sort as text
  for (Result<TextLine> line = reader.next(); line && line->kind != TextLine::Kind::end;
       line = reader.next()) {
    if (const std::string_view time = written_time(line->text); time.empty()) {
      if (parser.parse(line->text) || parser.root()["type"].text() == "gap") continue;
      widen(parser.root()["time"].text());
    } else if (!line->text.starts_with(R"({"type":"gap")")) {
      if (first.empty() || time < first) first = time;
      if (time > last) last = time;
    }
  }
  widen(first);
  widen(last);
  ::lseek(fd, position, SEEK_SET);
}

}  // namespace

Result<Window> window_of(const Filter& filter, Window recorded) {
  Window window;
  for (const auto& [bound, end] :
       {std::pair(&filter.since, &window.since), std::pair(&filter.until, &window.until)}) {
    if (!*bound) continue;
    const Result<std::int64_t> time = instant_of(**bound, recorded);
    PROCTAP_TRY(time);
    *end = *time;
  }
  if (filter.last_ns) {
    window.since = (filter.until ? window.until : recorded.until) - *filter.last_ns;
  }
  if (filter.since && filter.until && window.since > window.until) {
    return usage_error(fmt::format("{} is later than {}", filter.since->text, filter.until->text),
                       "give the earlier time to --since");
  }
  return window;
}

Result<Window> window_of(const Filter& filter, std::vector<Input>& inputs) {
  const auto is_relative = [](const std::optional<TimeBound>& bound) {
    return bound && bound->kind != TimeBound::Kind::instant;
  };
  if (!filter.last_ns && !is_relative(filter.since) && !is_relative(filter.until)) {
    return window_of(filter, Window());
  }
  Window recorded = kNothingRecorded;
  for (Input& input : inputs) {
    if (!input.size) PROCTAP_TRY(replace_with_copy(input));
    widen_to_events(recorded, input);
  }
  return window_of(filter, recorded.since <= recorded.until ? recorded : Window{0, 0});
}

std::optional<TimeBound> parse_date_or_clock(std::string_view text) {
  constexpr std::size_t kDateLength = std::string_view("2026-12-25").size();
  const bool has_date = text.size() >= kDateLength && text[4] == '-';
  const std::string_view date = has_date ? text.substr(0, kDateLength) : "1970-01-01";
  if (has_date && text.size() > kDateLength && text[kDateLength] != ' ' &&
      text[kDateLength] != 'T') {
    return std::nullopt;
  }
  if (has_date) text = text.size() > kDateLength ? text.substr(kDateLength + 1) : "00:00";
  const std::string_view clock = text.substr(0, text.find_first_not_of("0123456789:."));
  const std::string_view zone = trim(text.substr(clock.size()));
  if (!has_date && !zone.empty() && zone != "Z") return std::nullopt;
  const std::string_view seconds = std::ranges::count(clock, ':') == 1 ? ":00" : "";
  const auto spelled = [&](std::string_view in_zone) {
    return parse_rfc3339(fmt::format("{}T{}{}{}", date, clock, seconds, in_zone));
  };
  const std::optional<std::int64_t> shown = spelled("Z");
  // The 30th of February would be taken for a day in March.
  if (!shown || !rfc3339(*shown).starts_with(date)) return std::nullopt;
  using enum TimeBound::Kind;
  if (!has_date) return TimeBound{zone.empty() ? local_clock : utc_clock, *shown};
  const std::optional<std::int64_t> time = zone.empty() ? as_local(*shown) : spelled(zone);
  return time ? std::optional(TimeBound{instant, *time}) : std::nullopt;
}

}  // namespace proctap::report
