// Typed events: read back from their lines, and summed up without any.
#include <doctest/doctest.h>

#include <csignal>

#include "../output/samples.h"
#include "report/model/findings.h"
#include "report/read/decoder.h"

namespace proctap::report {
namespace {

using output::text_value;

// The line that is written for the event that `line` is read as.
std::string rewritten(const std::string& line) {
  JsonParser parser;
  REQUIRE_FALSE(parser.parse(line));
  Decoder decoder;
  const Result<const Line*> read = decoder.decode(parser.root());
  REQUIRE(read);
  output::Buffer out;
  output::json_formatter()->append(out, (*read)->event.value(), {(*read)->seq.value()});
  return std::string(out.view());
}

std::string line_of(const EventBody& body) {
  return output::formatted(*output::json_formatter(), body, {7});
}

TEST_CASE("every type of event is read back as it was written") {
  output::Samples samples;
  const std::array<std::uint64_t, kEventNames.size()> counts{1, 2, 3};
  std::array<bool, kEventNames.size()> seen{};
  for (EventBody body : samples.all()) {
    if (auto* const summary = std::get_if<event::Summary>(&body)) summary->events = counts;
    CHECK(rewritten(line_of(body)) == line_of(body));
    seen.at(body.index()) = true;
  }
  CHECK(std::ranges::count(seen, false) == 0);
}

TEST_CASE("imperfect values are read back with their state and their bytes") {
  output::Samples samples;
  samples.args = {text_value("caf\xe9"), text_value("\xff\xc3", ValueState::truncated),
                  text_value("", ValueState::null), Value{ValueState::unreadable},
                  output::number_value(-5ULL)};
  samples.words[1] = "\xfe";
  samples.frames[0].file = "/\x80";
  const event::Marker marker{{1, 0, 2, "\xff"}, 1, &samples.control, samples.args, samples.frames};
  const event::Exec exec{output::kBeam, {},
                         kUnknownUid,   {"/a", ValueState::truncated},
                         {"b"},         {samples.words, ValueState::whole, true}};
  CHECK(rewritten(line_of(marker)) == line_of(marker));
  CHECK(rewritten(line_of(exec)) == line_of(exec));

  const auto partial = [](const std::vector<Flaw>& flaws) {
    std::string text = R"("partial":{)";
    for (const Flaw& flaw : flaws)
      text += '"' + flaw.field + "\":\"" + std::string(flaw.reason) + "\",";
    text.back() = '}';
    return text;
  };
  CHECK(line_of(marker).find(partial(flaws_of(marker))) != std::string::npos);
  CHECK(line_of(exec).find(partial(flaws_of(exec))) != std::string::npos);
}

TEST_CASE("a stage or a reason that only a later release knows keeps its name") {
  const std::string lost = line_of(event::Lost{static_cast<LossStage>(200), 1, "quota"});
  const std::string gap =
      line_of(event::Gap{.reason = static_cast<GapReason>(200), .later_reason = "frozen"});
  CHECK(rewritten(lost).find(R"("stage":"quota")") != std::string::npos);
  CHECK(rewritten(gap).find(R"("reason":"frozen")") != std::string::npos);
}

TEST_CASE("a value that was edited is not restored from raw") {
  std::string line = line_of(event::Untracked{output::kBeam, "secret\xff"});
  line.replace(line.find("secret\xef\xbf\xbd"), 9, "hidden");
  CHECK(rewritten(line) == line_of(event::Untracked{output::kBeam, "hidden"}));
}

TEST_CASE("findings are a sink that needs no JSON") {
  const output::Samples samples;
  const Process shell{10, 0, 100, "sh"};
  const Process child{11, 0, 200, "sh"};
  const Parent parent{10, 100};
  const std::array<std::string_view, 2> words{"/bin/cc", "caf\xe9.c"};
  const MarkerInfo copy{2, "app", "copy", {{"to", ArgType::pointer}, {"data", ArgType::bytes}}};
  const std::array args{output::number_value(255), text_value("hi")};

  Findings findings;
  Sink& sink = findings;
  const auto at = [&](std::uint64_t boot_ns, const EventBody& body) {
    CHECK(sink.write({boot_ns, output::kSampleUnixNs + static_cast<std::int64_t>(boot_ns), body}));
  };
  at(100, output::kStart);
  at(100, event::Exec{shell, {11, 200}, 0, {"/bin/sh"}});  // each is the other's parent
  at(200, event::Fork{child, parent, 10});
  at(300, event::Exec{child, parent, 0, {"/bin/cc"}, {}, {words}});
  at(400, event::Marker{child, 11, &samples.control, samples.args});
  at(500, event::Span{{child, 11, &copy, args}, 50});
  CHECK(findings.processes.all().at(1).status() == "running");
  at(600, event::Exit{child, parent, {"/bin/cc"}, SIGKILL, 400, 30, 12});
  at(700, event::Lost{LossStage::output, 4});

  const std::vector<TreeNode> tree = findings.processes.tree();
  REQUIRE(tree.size() == 2);
  CHECK(tree[1].parent == tree[0].process);
  CHECK(tree[1].process->command() == "cc caf\xe9.c");
  CHECK(tree[1].process->status() == "SIGKILL");
  CHECK(tree[1].process->duration(findings.runs.end()) == 400);
  CHECK(tree[1].process->hits == 2);
  CHECK(findings.cpu_ns() == 42);
  CHECK(findings.jobs.at(0).erlang.drivers.at("tcp_inet").control_bytes == 10);
  CHECK(findings.jobs.at(0).markers.spans.at("app:copy").sum_ns == 50);
  const SlowSpan& slowest = findings.jobs.at(0).markers.slowest.begin()->second;
  CHECK(slowest.args.at(0).value == "0xff");
  CHECK(slowest.args.at(1).value == "aGk=");
  CHECK(findings.runs.loss().stages.at("output") == 4);
  CHECK(findings.runs.events() == 8);
}

}  // namespace
}  // namespace proctap::report
