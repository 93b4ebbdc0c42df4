// Own time, the critical path, and the copies of events that several jobs write.
#include <doctest/doctest.h>

#include <csignal>
#include <random>

#include "report/model/findings.h"
#include "report/model/own_time.h"

namespace proctap::report {
namespace {

struct Life {
  std::int32_t pid, parent;
  std::uint64_t begin, end;
  std::uint64_t cpu_ns = 0;
};

void add_lives(const std::vector<Life>& lives, Findings& findings) {
  for (const Life& life : lives) {
    const Process process{life.pid, 0, 1, "sh"};
    const Parent parent{life.parent, 1};
    findings.write({life.begin, 0, event::Fork{process, parent, life.parent}});
    findings.write(
        {life.end, 0, event::Exit{process, parent, {}, 0, life.end - life.begin, life.cpu_ns}});
  }
}

using Steps = std::vector<std::pair<std::int32_t, std::uint64_t>>;

Steps path_of(const std::vector<Life>& lives) {
  Findings findings;
  add_lives(lives, findings);
  Steps steps;
  for (const PathStep& step : OwnTime(findings.processes, findings.runs.end()).critical_path()) {
    steps.emplace_back(step.process->pid, step.own_ns);
  }
  return steps;
}

TEST_CASE("a death has the latest events of its process, in whatever order they came") {
  std::mt19937_64 random(17);
  const Process process{2, 0, 1, "sh"};
  const MarkerInfo info{0, "t", "m", {{"n", ArgType::integer}}};
  for (int round = 0; round < 200; ++round) {
    const std::size_t kept = random() % 6;
    Findings findings(kept);
    std::multimap<std::uint64_t, std::string> by_time;
    for (std::uint64_t n = 0, count = random() % 30; n < count; ++n) {
      const std::uint64_t time = n + random() % 8;
      const Value value{.bits = n};
      findings.write({time, 0, event::Marker{process, 2, &info, {&value, 1}}});
      by_time.emplace(time, "t:m n=" + std::to_string(n));
    }
    findings.write({100, 0, event::Exit{process, {}, {}, SIGKILL}});
    std::vector<std::string> wanted, given;
    for (const auto& [time, text] : by_time) wanted.push_back(text);
    while (wanted.size() > kept) wanted.erase(wanted.begin());
    const std::vector<Death> deaths = findings.deaths.gravest_first();
    for (const LastEvent& last : deaths.at(0).last_events) given.push_back(last.text);
    REQUIRE(given == wanted);
  }
}

TEST_CASE("the path follows what ended last, into its children") {
  // 3 and 4 compile side by side, and 5 links through 6.
  CHECK(path_of({{2, 1, 0, 1000},
                 {3, 2, 10, 300},
                 {4, 2, 20, 700},
                 {5, 2, 710, 990},
                 {6, 5, 720, 980}}) == Steps{{2, 40}, {4, 680}, {5, 20}, {6, 260}});
}

TEST_CASE("of a pipeline, the member that worked is on the path") {
  CHECK(path_of({{2, 1, 0, 1000}, {3, 2, 10, 980, 900}, {4, 2, 11, 985, 3}}) ==
        Steps{{2, 30}, {3, 970}});
}

TEST_CASE("a child that outlives its parent was not waited for") {
  CHECK(path_of({{2, 1, 0, 100}, {3, 2, 10, 500}}).empty());
}

TEST_CASE("in any tree, own time is what no child covers and the path adds up to its root") {
  std::mt19937_64 random(14);
  for (int round = 0; round < 200; ++round) {
    std::vector<Life> lives{{2, 1, 50, 250}};
    for (std::int32_t pid = 3; pid < 20; ++pid) {
      const Life parent = lives[random() % lives.size()];
      // Some start before their parent or end after it, as in a recording that was edited.
      const std::uint64_t begin =
          std::max<std::uint64_t>(parent.begin + random() % (parent.end - parent.begin + 1), 3) - 2;
      lives.push_back({pid, parent.pid, begin, begin + random() % 60, random() % 9});
    }
    Findings findings;
    add_lives(lives, findings);
    const OwnTime own_time(findings.processes, findings.runs.end());
    for (std::size_t index = 0; index < lives.size(); ++index) {
      const Life& life = lives[index];
      std::uint64_t alone = 0;
      for (std::uint64_t at = life.begin; at < life.end; ++at) {
        alone += std::ranges::none_of(lives, [&](const Life& child) {
          return child.parent == life.pid && child.end <= life.end && child.begin <= at &&
                 at < child.end;
        });
      }
      REQUIRE(own_time.of(findings.processes.all()[index]) == alone);
    }
    const std::vector<PathStep> steps = own_time.critical_path();
    std::uint64_t sum = 0;
    for (const PathStep& step : steps) sum += step.own_ns;
    REQUIRE_FALSE(steps.empty());
    REQUIRE(sum == steps.front().process->duration(0));
  }
}

TEST_CASE("a signal that two jobs tell of counts once, also when one job takes over") {
  Findings findings;
  const auto send = [&](std::uint64_t ms, std::string_view job, std::uint64_t lag_ns) {
    findings.write({ms * 1'000'000 + lag_ns, 0, event::Signal{{7, 0, 1, "db"}, "SIGHUP"}, job});
  };
  for (std::uint64_t ms = 0; ms < 300; ++ms) send(ms, "a", 0);
  for (std::uint64_t ms = 200; ms < 500; ++ms) send(ms, "b", 900);
  CHECK(findings.incidents.signals.begin()->second.count == 500);
}

}  // namespace
}  // namespace proctap::report
