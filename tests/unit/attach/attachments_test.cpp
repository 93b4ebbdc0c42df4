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

TEST_CASE("a refused link is tried again, and is a gap until it is made") {
  ArmingFixture f(by_name());
  f.links.refuses = true;
  f.attachments.use(f.file("lib"), kSelf, {f.clock.time - 5 * kMillisecond});
  CHECK(f.attachments.armed_sites() == 0);
  f.links.refuses = false;
  f.clock.time = f.attachments.retry();
  CHECK(f.attachments.retry() == UINT64_MAX);
  f.emitter.gaps().report();
  CHECK(f.log.take() == "attach lib 25ms late; gap refused 25ms");
}

TEST_CASE("a process that mapped a file before it was armed ahead has a gap, and later ones none") {
  ArmingFixture f(by_name());
  const SharedFile file = f.file("named");
  const std::uint64_t armed_ns = f.clock.time;
  f.attachments.set_named({file});
  f.pass_time(100);
  f.attachments.use(file, kSelf, {armed_ns - 3 * kMillisecond});
  f.attachments.use(file, kParent, {armed_ns - kMillisecond});
  f.emitter.gaps().report();
  CHECK(f.log.take() == "attach named; gap late 3ms");
}

TEST_CASE("a named file waits for a writer, but not for a lease that is denied without one") {
  ArmingFixture f(by_name());
  const SharedFile file = f.file("named");
  // The kernel answers EAGAIN to this as NFS and SMB do to every lease.
  const Fd writer(::open(file->origin.path.c_str(), O_WRONLY | O_CLOEXEC));
  f.inodes.sees_writer = true;
  f.attachments.set_named({file});
  CHECK(f.links.live.empty());
  f.inodes.sees_writer = false;
  f.clock.time = f.attachments.retry();
  f.attachments.retry();
  CHECK(f.log.take() == "attach named");
}

TEST_CASE("a named file without chosen sites stays known, for a reload to try its markers on") {
  ArmingFixture f(by_name());
  f.attachments.set_named({f.file("named", {{"t", "other", 0, 16}})});
  release_unused_after(f, 10000);
  CHECK_FALSE(
      f.attachments.try_planner(f.planner_for({.markers = {"t:other"}, .where = {"x == 1"}})));
}

TEST_CASE("a link is cleaned of strays, unless they have all made an exec") {
  ArmingFixture f(by_pid());
  f.attachments.use(f.file("lib"), kSelf, {});
  for (const auto& [child, cleanings] : {std::pair{kSelf.pid, 0U}, {kEndedPid, 1U}}) {
    f.attachments.on_stray_child(kSelf.pid, child);
    f.clock.time = f.attachments.retry();
    f.attachments.retry();
    CHECK(f.links.cleanings == cleanings);
  }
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
