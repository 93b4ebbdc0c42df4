#include "arming_fixture.h"

namespace proctap::attach {
namespace {

using namespace test;

Site site_with_argument(const std::string& name, std::uint64_t offset) {
  return {.provider = "t",
          .name = name,
          .offset = offset,
          .operands = {{.kind = Operand::Kind::value, .base = 1}}};
}

TEST_CASE("only chosen sites become probes, and those that are alike share a spec") {
  ArmingFixture f(by_name());
  const Plan plan = f.planner_for(f.options).plan(
      *f.file("lib", {{"t", "hit", 0, 16, 400}, {"t", "other", 0, 32}, {"t", "hit", 0, 48, 400}}));
  CHECK(plan.probes == std::vector<kernel::Probe>{{16, 400, 0}, {48, 400, 0}});
}

TEST_CASE("a probe moves to a long nop that follows its site") {
  ArmingFixture f(by_name());
  const SharedFile file =
      f.file("lib", {{.provider = "t", .name = "hit", .offset = 16, .long_nop_follows = true}});
  CHECK(f.planner_for(f.options).plan(*file).probes.at(0).offset == 17);
}

TEST_CASE("each file gets the scope that the selectors and its semaphores allow") {
  ArmingFixture f(by_name());
  const SharedFile plain = f.file("plain");
  const SharedFile shadowed = f.file("shadowed", {{"t", "hit", 0, 16, 400, true}});
  Options many = by_pid();
  many.selectors.pids.resize(33);
  CHECK(f.planner_for(by_pid()).plan(*plain).scope == Scope::process);
  CHECK(f.planner_for(many).plan(*plain).scope == Scope::file);
  CHECK(f.planner_for(by_name()).plan(*plain).scope == Scope::file);
  CHECK(f.planner_for(by_name()).plan(*shadowed).scope == Scope::process);
}

TEST_CASE("a pattern is unmatched until a file has it, and is told of near names") {
  ArmingFixture f(by_name());
  Planner planner = f.planner_for(f.options);
  planner.plan(*f.file("near", {{"t", "hut", 0, 16}}));
  REQUIRE(planner.unmatched().size() == 1);
  CHECK(planner.unmatched()[0].second.hint.starts_with("did you mean t:hut?"));
  planner.plan(*f.file("lib"));
  CHECK(planner.all_matched());
}

TEST_CASE("an unknown argument is a mistake only once every pattern has matched") {
  ArmingFixture f(by_name());
  Planner planner = f.planner_for({.markers = {"t:a", "t:b"}, .where = {"arg2 == 1"}});
  planner.plan(*f.file("a", {site_with_argument("a", 16)}));
  CHECK(planner.check_fit(false));
  CHECK_FALSE(planner.check_fit(true));
  planner.plan(*f.file("b", {site_with_argument("b", 16)}));
  CHECK_FALSE(planner.check_fit(false));
}

TEST_CASE("a marker starts a span only if its partner is chosen in the same file") {
  ArmingFixture f(by_name());
  Planner planner = f.planner_for({.markers = {"t:*"}, .spans = true});
  const Plan plan = planner.plan(
      *f.file("lib", {{"t", "a__start", 0, 1}, {"t", "a__done", 0, 2}, {"t", "b__start", 0, 3}}));
  CHECK((plan.specs.at(0)->wire.flags & WIRE_STARTS_SPAN) != 0);
  CHECK((plan.specs.at(1)->wire.flags & WIRE_ENDS_SPAN) != 0);
  CHECK(plan.specs.at(2)->wire.flags == 0);
}

TEST_CASE("a site that finds the table of specs full is left out, as a flaw") {
  ArmingFixture f(by_name());
  f.maps.room_for_specs = 1;
  const SharedFile file = f.file("lib", {{"t", "hit", 0, 16}, site_with_argument("hit", 32)});
  const Plan plan = f.planner_for(f.options).plan(*file);
  CHECK(plan.probes.size() == 1);
  CHECK(plan.flaws.at(0).reason == GapReason::limit);
}

}  // namespace
}  // namespace proctap::attach
