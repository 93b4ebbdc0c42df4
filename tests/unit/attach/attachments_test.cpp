#include "arming_fixture.h"

namespace proctap::attach {
namespace {

using namespace test;

const Identity kSelf{::getpid()};
const Identity kParent{::getppid()};

void release_unused_after(ArmingFixture& f, std::uint64_t milliseconds) {
  f.pass_time(milliseconds);
  f.attachments.release_all_but({});
}

TEST_CASE("a file-wide link is made once, however many processes use it") {
  ArmingFixture f(by_name());
  const SharedFile file = f.file("lib");
  f.attachments.use(file, kSelf, {});
  f.attachments.use(file, kParent, {});
  f.attachments.on_exit(kSelf.pid);
  CHECK(f.log.take() == "attach lib");
  REQUIRE(f.links.live.size() == 1);
  CHECK(f.links.live.at(0).scope.pid == 0);
}

TEST_CASE("a process's own link ends with it") {
  ArmingFixture f(by_pid());
  const SharedFile file = f.file("lib");
  f.attachments.use(file, kSelf, {});
  f.attachments.use(file, kParent, {});
  CHECK(f.attachments.armed_sites() == 2);
  f.attachments.on_exit(kSelf.pid);
  CHECK(f.log.take() == "attach lib alone; attach lib alone; detach lib alone");
  REQUIRE(f.links.live.size() == 1);
  CHECK(f.links.live.at(1).scope.pid == kParent.pid);
  CHECK_FALSE(f.links.live.at(1).scope.file_wide);
}

TEST_CASE("a process without a leader is relinked for the whole file, in a handover") {
  ArmingFixture f(by_pid());
  f.attachments.use(f.file("lib"), kSelf, {});
  f.attachments.relink({.pid = kSelf.pid, .leaderless = true}, {});
  REQUIRE(f.links.live.size() == 1);
  const FakeLinks::Made& link = f.links.live.at(1);
  CHECK((link.in_handover && link.scope.file_wide && link.scope.pid == kSelf.pid));
}

TEST_CASE("a file is released after three seconds out of use, and stays if it comes back") {
  ArmingFixture f(by_name());
  const SharedFile file = f.file("lib");
  f.attachments.use(file, kSelf, {});
  f.pass_time(10000);
  f.attachments.release_all_but(f.attachments.releasable());
  release_unused_after(f, 2900);
  CHECK(f.log.take() == "attach lib");
  release_unused_after(f, 200);
  CHECK(f.log.take() == "detach lib");

  f.attachments.use(file, kSelf, {});
  release_unused_after(f, 10000);
  CHECK(f.log.take() == "attach lib");
  std::filesystem::remove(file->origin.path);
  release_unused_after(f, 1000);
  CHECK(f.log.take() == "detach lib");
}

TEST_CASE("a named file is armed ahead, and stays until it is named no more") {
  ArmingFixture f(by_name());
  f.attachments.set_named({f.file("named")});
  release_unused_after(f, 10000);
  CHECK(f.log.take() == "attach named");
  f.attachments.set_named({});
  release_unused_after(f, 1000);
  CHECK(f.log.take() == "detach named");
}

TEST_CASE("a writer is refused until the file is disarmed") {
  ArmingFixture f(by_name());
  const SharedFile file = f.file("lib");
  const auto can_write = [&] {
    return bool(Fd(::open(file->origin.path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)));
  };
  f.attachments.use(file, kSelf, {});
  CHECK(f.attachments.disarm_overwritten().empty());
  CHECK_FALSE(can_write());
  CHECK(f.attachments.disarm_overwritten() == std::vector{file});
  CHECK(f.links.live.empty());
  CHECK(can_write());
}

TEST_CASE("a refused link is a warning, and arms nothing") {
  ArmingFixture f(by_name());
  f.links.refuses = true;
  f.attachments.use(f.file("lib"), kSelf, {});
  CHECK(f.log.warnings.starts_with("cannot arm the markers in "));
  CHECK(f.attachments.armed_sites() == 0);
}

TEST_CASE("new markers replace only the links whose probes differ") {
  ArmingFixture f(by_name());
  f.attachments.use(f.file("same"), kSelf, {});
  f.attachments.use(f.file("grows", {{"t", "hit", 0, 16}, {"t", "more", 0, 32}}), kSelf, {});
  f.log.take();
  Options next = by_name();
  next.markers.emplace_back("t:more");
  auto replan = f.attachments.try_planner(f.planner_for(next));
  CHECK(f.log.take().empty());
  f.attachments.adopt(std::move(*replan));
  CHECK(f.log.take() == "detach grows; attach grows");
  CHECK(f.attachments.armed_sites() == 3);
}

TEST_CASE("at the end links go at once, and their events when they are asked for") {
  ArmingFixture f(by_name());
  f.attachments.use(f.file("lib"), kSelf, {});
  f.log.take();
  f.attachments.unlink_all();
  f.attachments.use(f.file("later"), kSelf, {});
  CHECK(f.links.live.empty());
  CHECK(f.log.take().empty());
  f.attachments.report_unlinked();
  CHECK(f.log.take() == "detach lib");
}

}  // namespace
}  // namespace proctap::attach
