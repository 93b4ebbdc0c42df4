#include <doctest/doctest.h>

#include "output/format/messages.h"
#include "output/metrics/metrics.h"

namespace proctap::output {
namespace {

TEST_CASE("a sliver of an interval shows no rate") {
  StatsTable table;
  std::uint64_t now = 0;
  const auto row_after = [&](std::uint64_t milliseconds) {
    const event::Stats stats{"t", "m", milliseconds * kMillisecond, 10};
    REQUIRE(table.begins_table({now += stats.interval_ns, 0, stats}));
    Buffer out;
    table.append_row(out, stats);
    return std::string(out.view());
  };
  CHECK(row_after(1000) == "          10       10.0  t:m\n");
  CHECK(row_after(5000) == "          10        2.0  t:m\n");
  CHECK(row_after(1000) == "          10       10.0  t:m\n");
  CHECK(row_after(200) == "          10          -  t:m\n");
}

TEST_CASE("a key gives its labels up only when it has long been idle and another needs them") {
  Metrics metrics;
  const auto hit = [&](std::string_view key, std::uint64_t time) {
    const std::array keys{NamedText{"k", {key}}};
    metrics.add_key(
        {.provider = "t", .name = "m", .count = 1, .by = "k", .key = Text{key}, .keys = keys}, time,
        2);
  };
  const auto has = [&](std::string_view sample) {
    return metrics.render({}, 0).find(sample) != std::string::npos;
  };
  hit("idle", kSecond);
  hit("busy", kSecond);
  hit("late", 2 * kSecond);
  CHECK((has(R"(key_k="idle"} 1)") && has(R"(other="true"} 1)") && !has(R"(key_k="late")")));
  hit("busy", 2 * Metrics::kIdleKeyNs);
  CHECK(has(R"(key_k="idle"} 1)"));
  hit("late", 2 * Metrics::kIdleKeyNs);
  CHECK((has(R"(key_k="late"} 1)") && has(R"(key_k="busy"} 2)") && !has(R"("idle")")));
}

}  // namespace
}  // namespace proctap::output
