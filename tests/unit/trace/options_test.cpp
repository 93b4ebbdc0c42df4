#include <doctest/doctest.h>

#include <functional>

#include "proctap/tracer.h"
#include "target/cgroups.h"

namespace proctap {
namespace {

using namespace std::chrono_literals;

Options sound() { return {.selectors = {.pids = {1}}, .markers = {"erlang:driver__*"}}; }

TEST_CASE("each mistake in the options is named") {
  REQUIRE(validate(sound()));
  const std::vector<std::pair<std::string, std::function<void(Options&)>>> mistakes{
      {"no process", [](Options& o) { o.selectors = {}; }},
      {"pid", [](Options& o) { o.selectors.pids = {0}; }},
      {"--uid", [](Options& o) { o.selectors.uid = {"no such user"}; }},
      {"rules", [](Options& o) { o.selectors.exe.assign(300, "name"); }},
      {"--ring-size", [](Options& o) { o.ring_size = std::uint64_t{1} << 31U; }},
      {"--max-string", [](Options& o) { o.max_string = 0; }},
      {"--stopped", [](Options& o) { o.command.stopped = true; }},
      {"--spans", [](Options& o) { o.slower_than = 1ms; }},
      {"--stats", [](Options& o) { o.by = "bytes"; }},
      {"--stats", [](Options& o) { o.stats = 1ms; }},
      {"named byts", [](Options& o) { o.where = {"byts > 1"}; }}};
  for (const auto& mistake : mistakes) {
    Options options = sound();
    mistake.second(options);
    const Result<> result = validate(options);
    CAPTURE(mistake.first);
    REQUIRE_FALSE(result);
    CHECK(result.error().cause.find(mistake.first) != std::string::npos);
    CHECK_FALSE(result.error().hint.empty());
  }
}

TEST_CASE("a container's id is the last run of exactly 64 digits") {
  const std::string outer(64, 'a');
  const std::string inner(64, '1');
  CHECK(target::container_id_in("/system.slice/docker-" + outer + ".scope") == outer);
  CHECK(target::container_id_in("/docker/" + outer + "/kubepods/" + inner) == inner);
  CHECK(target::container_id_in("/" + outer + "0").empty());
  CHECK(target::container_id_in("/user.slice").empty());
}

}  // namespace
}  // namespace proctap
