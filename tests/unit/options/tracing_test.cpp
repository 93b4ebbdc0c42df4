#include "options/tracing.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <ostream>
#include <set>
#include <string>

#include "options/event_filter.h"
#include "options/reload.h"

namespace proctap::options {
namespace {

// A collector's options, with one of them set from its text.
Options with(std::string_view name, std::string_view text) {
  const Rows<Options> rows = tracing_rows();
  const auto row = std::ranges::find(rows, name, [](const auto& each) { return each.usage.name; });
  REQUIRE(row != rows.end());
  Options options{.collect = true};
  if (row->clear != nullptr) row->clear(options);
  REQUIRE(row->store(options, text));
  return options;
}

std::string verdict(const Result<>& result) {
  return result ? "accepted" : result.error().cause + " | " + result.error().hint;
}

TEST_CASE("a reload may change what is traced, but not how the programs were loaded") {
  const std::set<std::string> fixed{
      "ring-size",      "max-targets",  "max-string", "max-argv",      "link-type",      "spans",
      "stats",          "by",           "max-keys",   "stack",         "threads",        "explain",
      "frame-pointers", "failed-execs", "sum",        "mask-literals", "container-store"};
  for (const Row<Options>& row : tracing_rows()) {
    const Usage& usage = row.usage;
    const std::string name(usage.name);
    std::string_view text = usage.value == "TIME" || usage.value == "INTERVAL" ? "1s" : "1";
    if (!usage.choices.empty()) text = usage.choices.substr(usage.choices.rfind(' ') + 1);
    const Options changed = with(name, text);
    CAPTURE(name);
    CHECK(check_reloadable(changed, changed));
    CHECK(verdict(check_reloadable({.collect = true}, changed)) ==
          (fixed.contains(name) ? name + " cannot change in a reload | restart proctap"
                                : "accepted"));
  }
  CHECK(verdict(check_reloadable({}, {})).starts_with("only a collector"));
}

TEST_CASE("a range includes its bounds, and its error spells them") {
  const auto check = [](std::string_view name, std::string_view text) {
    return verdict(check_ranges(with(name, text)));
  };
  CHECK(check_ranges({}));
  CHECK(check("ring-size", "4096") == "accepted");
  CHECK(check("ring-size", "1G") == "accepted");
  CHECK(check("ring-size", "4095") == "--ring-size cannot be 4095 | give a value from 4K to 1G");
  CHECK(check("max-keys", "65537") == "--max-keys cannot be 65537 | give a value from 1 to 65536");
  CHECK(check("count", "0").starts_with("--count cannot be 0"));
  CHECK(check("duration", "0").starts_with("--duration cannot be 0"));
  CHECK(check("stats", "10ms") == "accepted");
  CHECK(check("stats", "9ms").starts_with("the interval of --stats is too short"));
}

TEST_CASE("--events takes the types that have a filter") {
  CHECK(event_choices().starts_with("present fork exec exit comm marker"));
  const EventFilter filter = with("events", "exit, Marker").events;
  CHECK((filter.exit && filter.marker));
  CHECK_FALSE((filter.present || filter.fork || filter.exec || filter.comm));
  EventFilter scratch;
  CHECK(verdict(store_events(scratch, "summary")).starts_with("'summary' is not one of present, "));
}

}  // namespace
}  // namespace proctap::options
