#include "arming_fixture.h"

namespace proctap::attach {
namespace {

using namespace test;

void hear_side_band(ArmingFixture& f) {
  f.spaces.queue_events();
  f.spaces.apply_events();
}

TEST_CASE("a target's mapping is armed, late by the time since it was made") {
  ArmingFixture f(by_name());
  f.announce_mapping(f.enter().identity.pid, *f.file("lib"));
  f.pass_time(7);
  hear_side_band(f);
  CHECK(f.links.live.size() == 1);
  CHECK(f.log.take() == "attach lib 7ms late");
  CHECK_FALSE(f.spaces.heard_only_strangers());
}

TEST_CASE("another process's mapping is left alone") {
  ArmingFixture f(by_name());
  f.announce_mapping(::getpid(), *f.file("lib"));
  hear_side_band(f);
  CHECK(f.links.live.empty());
  CHECK(f.spaces.heard_only_strangers());
}

TEST_CASE("a held command's mapping is not late") {
  ArmingFixture f(by_name());
  f.processes.enter({::getpid()}).launched = true;
  f.spaces.set_held(true);
  f.announce_mapping(::getpid(), *f.file("lib"));
  f.pass_time(7);
  hear_side_band(f);
  CHECK(f.log.take() == "attach lib");
}

TEST_CASE("what is mapped after an exec waits until the ring has told of that") {
  ArmingFixture f(by_name());
  const Target& process = f.enter();
  f.side_band.waiting.push_back({::getpid(), f.clock.time, true});
  f.pass_time(1);
  f.announce_mapping(::getpid(), *f.file("program"));
  hear_side_band(f);
  CHECK(f.links.live.empty());
  f.spaces.on_exec(process, f.clock.time, false);
  CHECK(f.links.live.size() == 1);
}

TEST_CASE("a child is armed for what its parent had mapped at the fork, and no more") {
  ArmingFixture f(by_pid());
  const Target& parent = f.enter();
  f.announce_mapping(::getpid(), *f.file("before"));
  const std::uint64_t fork_time = f.clock.time;
  f.pass_time(1);
  f.announce_mapping(::getpid(), *f.file("after"));
  f.spaces.queue_events();
  f.spaces.on_fork(f.enter(::getppid()), &parent, fork_time);
  f.spaces.apply_events();
  CHECK(f.attachments.armed_sites() == 3);
  f.log.take();
  f.spaces.on_exit(f.enter(::getppid()), f.clock.time);
  CHECK(f.log.take() == "detach before alone");
}

TEST_CASE("after a loss in the side band, mappings are read from /proc") {
  ArmingFixture f(by_name());
  f.enter();
  const MemoryMap code = map_code(*f.file("lib"));
  hear_side_band(f);
  CHECK(f.links.live.empty());
  f.side_band.has_lost = true;
  hear_side_band(f);
  CHECK(f.links.live.size() == 1);
}

TEST_CASE("a CPU that has come online is a gap, and mappings are read from /proc") {
  ArmingFixture f(by_name());
  f.enter();
  const MemoryMap code = map_code(*f.file("lib"));
  f.side_band.has_new_cpu = true;
  f.pass_time(1000);
  hear_side_band(f);
  f.emitter.gaps().report();
  CHECK(f.log.take() == "attach lib 1000ms late; gap late 1000ms; gap unwatched 1000ms");
}

TEST_CASE("a child that was forked before a loss in the side band is read from /proc") {
  ArmingFixture f(by_name());
  const Target& parent = f.enter(kEndedPid);
  f.announce_mapping(kEndedPid, *f.file("inherited"));
  const std::uint64_t fork_time = f.clock.time;
  const MemoryMap code = map_code(*f.file("own"));
  f.side_band.has_lost = true;
  hear_side_band(f);
  f.spaces.on_fork(f.enter(), &parent, fork_time);
  CHECK(f.links.live.size() == 2);
}

TEST_CASE("a child whose fork is heard of late keeps what its parent has unmapped since") {
  ArmingFixture f(by_pid());
  const Target& parent = f.enter(kEndedPid);
  const SharedFile inherited = f.file("inherited");
  const MemoryMap code = map_code(*inherited);
  f.announce_mapping(kEndedPid, *inherited);
  hear_side_band(f);
  const std::uint64_t fork_time = f.clock.time;
  f.pass_time(1);
  f.next_address = 0;
  f.announce_mapping(kEndedPid, *f.file("later", {}));
  hear_side_band(f);
  f.log.take();
  f.spaces.on_fork(f.enter(), &parent, fork_time);
  CHECK(f.log.take().starts_with("attach inherited alone"));
}

TEST_CASE("a file that only an unannounced target maps is in use") {
  ArmingFixture f(by_name());
  const SharedFile file = f.file("lib");
  const MemoryMap code = map_code(*file);
  f.attachments.use(file, {kEndedPid}, {});
  CHECK(f.spaces.still_in_use(f.attachments.releasable()).empty());
  CHECK(f.spaces.still_in_use(f.attachments.releasable(), std::array{::getpid()}).size() == 1);
}

TEST_CASE("a file is in use until it is unmapped") {
  ArmingFixture f(by_name());
  MemoryMap code = map_code(*f.file("lib"));
  f.spaces.on_present(f.enter(), f.clock.time, f.clock.time);
  CHECK(f.spaces.still_in_use(f.attachments.releasable()).size() == 1);
  code.reset();
  CHECK(f.spaces.still_in_use(f.attachments.releasable()).empty());
}

TEST_CASE("what a file lacked while it was half written says nothing of a later run") {
  ArmingFixture f(by_name());
  const SharedFile half_written = f.file("job", {});
  const Target& process = f.enter(kEndedPid);
  f.announce_mapping(kEndedPid, *half_written);
  std::filesystem::remove(half_written->origin.path);
  f.spaces.queue_events();
  f.spaces.on_exit(process, f.clock.time);
  f.emitter.gaps().report();
  CHECK(f.log.take() == "gap too_brief 0ms");
}

TEST_CASE("a file whose time is within a tick before a brief run may have been written after it") {
  for (const auto& [earlier_ms, events] : {std::pair{5, "gap too_brief 0ms"}, {500, ""}}) {
    ArmingFixture f(by_name());
    const SharedFile file = f.file("job", {});
    const Target& process = f.enter(kEndedPid);
    f.clock.time += file->stamp.changed_ns - f.emitter.unix_ns(f.clock.time);
    f.pass_time(earlier_ms);
    f.announce_mapping(kEndedPid, *file);
    f.spaces.queue_events();
    f.spaces.on_exit(process, f.clock.time);
    f.emitter.gaps().report();
    CHECK(f.log.take() == events);
  }
}

TEST_CASE("a known file is armed for the next run, though its process has ended") {
  ArmingFixture f(by_name());
  const Target& process = f.enter(kEndedPid);
  f.announce_mapping(kEndedPid, *f.file("lib"));
  f.spaces.queue_events();
  f.spaces.on_exit(process, f.clock.time);
  CHECK(f.links.live.size() == 1);
}

// One address has the file `first`, a millisecond later `second`, and after another a JIT's code.
// All of that has been applied, as it is while earlier records still wait in the ring.
struct ReusedAddress : ArmingFixture {
  static Options with_stacks() {
    Options wanted = by_name();
    wanted.stack = true;
    return wanted;
  }

  ReusedAddress() : ArmingFixture(with_stacks()) {
    for (const SharedFile& each : {first, second}) {
      next_address = 0;
      announce_mapping(::getpid(), *each);
      pass_time(1);
    }
    side_band.waiting.push_back({::getpid(), clock.time, false, {4096, 8192}});
    hear_side_band(*this);
  }

  std::string_view file_at(const Target& owner, std::uint64_t time) {
    const auto code = spaces.code_at(owner, time);
    const auto* range = code ? code->find(4096, time) : nullptr;
    if (range == nullptr) return "none";
    return range->module == first->module ? "first" : "second";
  }

  const Target& process = enter();
  const SharedFile first = file("first"), second = file("second");
  const std::uint64_t began = clock.time;
};

TEST_CASE("a hit is named by what was mapped at its own time") {
  ReusedAddress f;
  CHECK(f.file_at(f.process, f.began - 1) == "none");
  CHECK(f.file_at(f.process, f.began + 1) == "first");
  CHECK(f.file_at(f.process, f.began + kMillisecond + 1) == "second");
  CHECK(f.file_at(f.process, f.began + 2 * kMillisecond + 1) == "none");
}

TEST_CASE("a child has what its parent had at the fork, however late that is heard of") {
  ReusedAddress f;
  const Target& child = f.enter(::getppid());
  f.spaces.on_fork(child, &f.process, f.began + 1);
  CHECK(f.file_at(child, f.clock.time + 1) == "first");
}

TEST_CASE("a replaced file is let go once the ring has been drained") {
  ReusedAddress f;
  const long users = f.first.use_count();
  for (int second = 0; second < 2; ++second) {
    f.pass_time(1000);
    f.spaces.drop_stale_events();
  }
  CHECK(f.first.use_count() == users - 1);
}

}  // namespace
}  // namespace proctap::attach
