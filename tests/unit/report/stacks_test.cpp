// The weights and the bounds of flame graphs.
#include "report/model/stacks.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <random>

namespace proctap::report {
namespace {

constexpr Process kProcess{1, 0, 1, "sh"};

std::uint64_t self_time(SelfTime& times, std::uint64_t begin, std::uint64_t end, int tid = 1) {
  return times.of({{kProcess, tid}, end - begin}, end);
}

// Plays a random tree of calls on thread 1, amid spans of thread 2. Returns how many were wrong.
int wrong_in_call(SelfTime& times, std::mt19937_64& random, std::uint64_t& now, int depth) {
  const std::uint64_t begin = now;
  std::uint64_t own = 0;
  int wrong = 0;
  for (std::uint64_t callees = depth == 0 ? 0 : random() % 5;; --callees) {
    const std::uint64_t work = 1 + random() % 100;
    self_time(times, now, now + work, 2);
    own += work;
    now += work;
    if (callees == 0) break;
    wrong += wrong_in_call(times, random, now, depth - 1);
  }
  return wrong + (self_time(times, begin, now) == own ? 0 : 1);
}

TEST_CASE("self time is exact in random trees of calls") {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable
  SelfTime times;
  std::uint64_t now = 1;
  int wrong = 0;
  for (int call = 0; call < 1000; ++call) wrong += wrong_in_call(times, random, now, 4);
  CHECK(wrong == 0);
}

TEST_CASE("time in which inner spans overlap is taken off once") {
  SelfTime times;
  CHECK(self_time(times, 10, 30) == 20);
  CHECK(self_time(times, 20, 40) == 20);
  CHECK(self_time(times, 0, 100) == 70);
}

TEST_CASE("the calls of goroutines weigh the same, however they interleave and move") {
  const MarkerInfo function{.module = "app"};
  const std::array<Frame, 4> deepest{
      {{0, "", "query"}, {0, "", "handle"}, {0, "", "serve"}, {0, "", "runtime.goexit.abi0"}}};
  struct Call {
    std::uint64_t begin, end;
    std::size_t level;  // in `deepest`
  };
  std::mt19937_64 random(3);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable
  std::vector<Call> calls;
  std::map<std::size_t, std::uint64_t> truth;
  for (int goroutine = 0; goroutine < 8; ++goroutine) {
    std::uint64_t now = 1;
    const auto work = [&](std::size_t level) {
      const std::uint64_t time = 1 + random() % 1000;
      truth[level] += time;
      return now += time;
    };
    for (int request = 0; request < 200; ++request) {
      const std::uint64_t served = now;
      const std::uint64_t handled = work(2);
      for (std::uint64_t queries = random() % 3; queries > 0; --queries) {
        const std::uint64_t asked = work(1);
        calls.push_back({asked, work(0), 0});
      }
      calls.push_back({handled, work(1), 1});
      calls.push_back({served, work(2), 2});
    }
  }
  std::ranges::stable_sort(calls, {}, &Call::end);
  SelfTime times;
  std::map<std::size_t, std::uint64_t> found;
  for (const auto& [begin, end, level] : calls) {
    const int tid = static_cast<int>(1 + random() % 2);
    found[level] += times.of(
        {{kProcess, tid, &function, {}, std::span(deepest).subspan(level)}, end - begin}, end);
  }
  for (const auto& [level, time] : truth) CHECK(found[level] == time);
}

TEST_CASE("a span with very many inside it is nearly right, in little memory") {
  SelfTime times;
  constexpr std::uint64_t kSpans = 100'000;
  for (std::uint64_t n = 0; n < 2 * kSpans; ++n) self_time(times, 10 * n, 10 * n + 9);
  CHECK(times.size() < 2'000);
  const std::uint64_t own = self_time(times, 10 * kSpans, 20 * kSpans);
  CHECK(own >= kSpans);
  CHECK(own <= kSpans + 9 * kSpans / 64);
}

TEST_CASE("a full tree of calls still counts every stack") {
  const MarkerInfo info{0, "a", "b"};
  CallTree tree;
  std::mt19937_64 random(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable
  constexpr std::size_t kStacks = 2'000;
  std::vector<Frame> stack(100);
  for (std::size_t n = 0; n < kStacks; ++n) {
    for (Frame& frame : stack) frame.function = random() % 2 == 0 ? "left" : "right";
    tree.write({n, 0, event::Marker{kProcess, 1, &info, {}, stack}});
  }
  std::uint64_t counted = 0;
  std::uint64_t cut = 0;
  for (const CallTree::Node& node : tree.nodes()) {
    counted += node.count;
    cut += tree.functions()[node.function].name == CallTree::kNoRoom ? node.count : 0;
  }
  CHECK(counted == kStacks);
  CHECK(cut == tree.stacks_cut());
  CHECK(cut > 0);
  CHECK(tree.nodes().size() <= CallTree::kMaxNodes + cut);
}

}  // namespace
}  // namespace proctap::report
