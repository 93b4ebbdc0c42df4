// The OTLP formatter. tests/e2e/test_otlp.py has the names and the protobuf definitions.
#include <doctest/doctest.h>
#include <malloc.h>

#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "base/clock.h"
#include "base/text.h"
#include "base/value_text.h"
#include "output/otlp/otlp_format.h"
#include "samples.h"

namespace proctap::output {
namespace {

constexpr std::uint64_t kBegan = 5000 * kSecond;

Process numbered(std::int32_t pid) { return {pid, 0, kBegan - 1 + (pid - 1) * kSecond, "p"}; }
Parent as_parent(std::int32_t pid) { return {pid, numbered(pid).start_ns}; }

struct Exported {
  explicit Exported(bool repeat = false) { put(kStart, repeat); }

  std::string_view put(const EventBody& body, bool repeat = false) {
    out.shrink_to(0);
    formatter.append(out, {kBegan, kSampleUnixNs, body}, {0, repeat});
    return out.view();
  }

  nlohmann::json span_of(std::int32_t pid) {
    const auto line = nlohmann::json::parse(put(event::Exit{numbered(pid)}));
    return line["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
  }

  OtlpFormatter formatter;
  Buffer out;
};

// The attributes of all the lists within `json`. No list may have a key twice.
void collect_attributes(const nlohmann::json& json, std::map<std::string, nlohmann::json>& all) {
  if (json.is_object() && json.contains("attributes")) {
    std::set<std::string> keys;
    for (const nlohmann::json& attribute : json["attributes"]) {
      const std::string key = attribute["key"];
      REQUIRE_MESSAGE(keys.insert(key).second, key);
      all[key] = attribute["value"];
    }
  }
  if (!json.is_structured()) return;
  for (const nlohmann::json& member : json) collect_attributes(member, all);
}

std::map<std::string, nlohmann::json> attributes_in(std::string_view lines) {
  std::map<std::string, nlohmann::json> all;
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) collect_attributes(nlohmann::json::parse(line), all);
  }
  return all;
}

TEST_CASE(
    "every type of event has a line with its job, and reads the same when it is given again") {
  const Samples samples;
  OtlpFormatter formatter;
  std::set<std::size_t> types;
  for (const EventBody& body : samples.all()) {
    CAPTURE(kEventNames.at(body.index()));
    types.insert(body.index());
    Event event = sample(body);
    event.job = "web";
    Buffer first, again;
    formatter.append(first, event, {});
    formatter.append(again, event, {});
    CHECK(first.view() == again.view());
    CHECK(attributes_in(first.view())["proctap.job"]["stringValue"] == "web");
  }
  CHECK(types.size() == kEventNames.size());
}

TEST_CASE("any bytes in a command line reach the process's span, and add no attribute") {
  const std::array<std::string_view, 9> pieces{
      "a", "\"", "\\", "\n", "\xff", "é", R"(,{"key":)", R"("process.pid")", R"(,"value":{")"};
  std::mt19937_64 random(1);
  Exported run;
  for (std::int32_t pid = 1; pid < 200; ++pid) {
    std::string word;
    for (auto left = 1 + random() % 6; left > 0; --left)
      word += pieces.at(random() % pieces.size());
    const std::array<std::string_view, 1> words{word};
    const std::array variables{NamedText{word, {"v"}}};
    run.put(event::Exec{
        numbered(pid), {}, 0, {"/a"}, {"a"}, {words}, {word}, {"/"}, {}, Environment{variables}});
    auto all = attributes_in(run.put(event::Exit{numbered(pid), {}, {"/a"}}));
    REQUIRE(all["process.pid"]["intValue"] == std::to_string(pid));
    REQUIRE(all["process.command_args"]["arrayValue"]["values"][0]["stringValue"] ==
            valid_utf8(word));
    REQUIRE(all.contains("process.environment_variable." + valid_utf8(word)));
    REQUIRE(all.contains("proctap.raw.cwd") == !is_utf8(word));
    if (!is_utf8(word))
      REQUIRE(parse_base64(std::string(all["proctap.raw.cwd"]["bytesValue"])) == word);
  }
}

TEST_CASE("a span has its own container, finished or not, and not that of its parent's program") {
  const auto in = [](std::int32_t pid, std::optional<Container> container) {
    Process process = numbered(pid);
    process.container = container;
    return process;
  };
  const Container db{"1f", "db", "shop-0", "prod"}, web{"2e", "web"};
  Exported run;
  run.put(event::Fork{in(1, db)});
  auto all = attributes_in(run.put(event::Summary{}));
  CHECK(all["container.name"]["stringValue"] == "db");
  CHECK(all["k8s.pod.name"]["stringValue"] == "shop-0");

  run.put(event::Exec{in(1, db)});
  run.put(event::Fork{in(2, web), as_parent(1)});
  run.put(event::Fork{in(3, std::nullopt), as_parent(1)});
  CHECK(!attributes_in(run.put(event::Exit{in(3, std::nullopt)})).contains("container.id"));
  run.put(event::Exit{in(1, db)});
  all = attributes_in(run.put(event::Summary{}));
  CHECK(all["container.name"]["stringValue"] == "web");
  CHECK(!all.contains("k8s.pod.name"));
}

TEST_CASE("the processes that a later file repeats have their ids, in any order") {
  Exported whole, later(/*repeat=*/true);
  whole.put(event::Exec{numbered(1)});
  whole.put(event::Fork{numbered(2), as_parent(1)});
  whole.put(event::Fork{numbered(3), as_parent(2)});
  for (const std::int32_t pid : {3, 1, 2}) {
    later.put(event::Present{numbered(pid), as_parent(pid - 1)}, /*repeat=*/true);
  }
  for (const std::int32_t pid : {3, 2, 1}) {
    nlohmann::json expected = whole.span_of(pid), got = later.span_of(pid);
    for (const char* const id : {"traceId", "spanId", "parentSpanId"})
      CHECK(got[id] == expected[id]);
  }
}

TEST_CASE("processes that never end take bounded memory, and a launched tree stays one trace") {
  const std::string word(2000, 'x');
  const std::array<std::string_view, 1> words{word};
  Exported run;
  run.put(event::Exec{numbered(1)});
  std::int32_t pid = 1;
  const auto heap_after_more = [&](std::size_t count, bool with_program) {
    for (; count > 0; --count, ++pid) {
      run.put(event::Fork{numbered(pid + 1), as_parent(pid)});
      if (with_program) run.put(event::Exec{numbered(pid + 1), as_parent(pid), 0, {}, {}, {words}});
    }
    return ::mallinfo2().uordblks;
  };
  const std::size_t before = ::mallinfo2().uordblks;
  const std::size_t full = heap_after_more(otlp::kMostRunning + 100, false);
  CHECK(heap_after_more(otlp::kMostRunning, false) <= full + 100'000);
  CHECK(heap_after_more(8000, true) <= before + (std::size_t{12} << 20U));

  nlohmann::json root = run.span_of(1), forgotten = run.span_of(5), last = run.span_of(pid);
  CHECK(!root.contains("parentSpanId"));
  CHECK(forgotten["parentSpanId"] == root["spanId"]);
  CHECK(last["parentSpanId"] == run.span_of(pid - 1)["spanId"]);
  CHECK(forgotten["traceId"] == root["traceId"]);
  CHECK(last["traceId"] == root["traceId"]);
}

}  // namespace
}  // namespace proctap::output
