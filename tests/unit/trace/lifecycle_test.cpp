#include "trace/lifecycle.h"

#include "arming_fixture.h"

namespace proctap::trace {
namespace {

using namespace test;

constexpr target::Pid kCommand = kEndedPid;
constexpr target::Pid kChild = kEndedPid + 1;

struct Fixture : ArmingFixture {
  Fixture() : ArmingFixture({.threads = true}) {}

  [[nodiscard]] wire_header header(wire_type type, target::Pid pid) const {
    return {.type = static_cast<__u16>(type),
            .time = clock.time,
            .start_ns = start_ns,
            .pid = pid,
            .tid = pid};
  }

  void decide(wire_type type, target::Pid pid, const std::string& exe = {},
              wire_reason reason = WIRE_BY_PARENT) {
    wire_process record{header(type, pid), {start_ns, kCommand}};
    std::ranges::fill(record.parts, WIRE_NULL);
    if (!exe.empty()) record.parts[WIRE_EXE] = static_cast<__u32>(exe.size());
    record.reason = static_cast<__u16>(reason);
    REQUIRE(lifecycle.handle(bytes_of(record) + exe));
  }

  void end(target::Pid pid) {
    REQUIRE(lifecycle.handle(bytes_of(wire_exit{header(WIRE_EXIT, pid)})));
  }

  std::uint64_t start_ns = clock.time - 500 * kMillisecond;
  hits::Statistics statistics{options, maps, table, emitter};
  hits::Spans spans{options, maps, table, statistics, emitter};
  stacks::Stacks stacks{false};
  target::Containers containers;
  Lifecycle lifecycle{options, kCommand, processes, containers, spaces,
                      spans,   stacks,   clock,     emitter};
};

TEST_CASE_FIXTURE(Fixture,
                  "a child has its parent's executable, and leaves the table at its exit") {
  decide(WIRE_EXEC, kCommand, "/bin/make");
  decide(WIRE_FORK, kChild);
  CHECK(processes.size() == 2);
  end(kChild);
  CHECK(log.take() == "exec; fork; exit make after 500ms");
  CHECK(processes.size() == 1);
}

TEST_CASE_FIXTURE(Fixture, "the command's duration begins at `ready`") {
  CHECK_FALSE(lifecycle.command_was_seen());
  decide(WIRE_EXEC, kCommand, "/bin/make", WIRE_BY_COMMAND);
  pass_time(30);
  end(kCommand);
  CHECK(log.take() == "exec; exit make after 30ms");
  CHECK(lifecycle.command_was_seen());
}

TEST_CASE_FIXTURE(Fixture, "a target whose pid is used again is ended first") {
  decide(WIRE_EXEC, kChild, "/bin/old");
  ++start_ns;
  decide(WIRE_EXEC, kChild, "/bin/new");
  CHECK(log.take() == "exec; untracked; exec");
  CHECK(processes.find(kChild)->exe->text == "/bin/new");
}

TEST_CASE_FIXTURE(Fixture, "only a target can cease to be one") {
  decide(WIRE_UNTRACKED, kChild);
  decide(WIRE_REJECTED, kChild);
  CHECK(log.take().empty());
  decide(WIRE_PRESENT, kChild);
  decide(WIRE_UNTRACKED, kChild);
  CHECK(log.take() == "present; untracked");
  CHECK(processes.size() == 0);
}

TEST_CASE_FIXTURE(Fixture, "a thread that wrote no record of its end is ended with its process") {
  decide(WIRE_EXEC, kChild, "/bin/x");
  wire_header thread = header(WIRE_THREAD_START, kChild);
  ++thread.tid;
  REQUIRE(lifecycle.handle(bytes_of(thread)));
  end(kChild);
  CHECK(log.take() == "exec; thread_start; thread_exit; exit x after 500ms");
}

TEST_CASE_FIXTURE(Fixture, "a record of an unknown type is an error, and changes nothing") {
  const Result<> handled = lifecycle.handle(bytes_of(wire_process{{.type = 999, .pid = kChild}}));
  REQUIRE_FALSE(handled);
  CHECK(handled.error().cause.ends_with("unknown type 999"));
  CHECK(log.take().empty());
  CHECK(processes.size() == 0);
}

}  // namespace
}  // namespace proctap::trace
