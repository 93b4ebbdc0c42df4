#include "event_log.h"
#include "fake_kernel.h"
#include "hits/hits.h"

namespace proctap::hits {
namespace {

using namespace test;

constexpr std::uint32_t kTgid = 7;

// Plays the marker program's part for t:q__start(id) and t:q__done(id, rows).
struct Fixture {
  Fixture() {
    emitter.connect(log);
    log.take();
    maps.targets().insert(kTgid, {.pid = ::getpid(), .flags = WIRE_VISIBLE});
  }

  std::uint32_t add_spec(const std::string& name, const std::vector<Parameter>& parameters) {
    MarkerTable& table = hits.table();
    const std::uint32_t marker = *table.marker_id("t", name);
    table.set_armed(marker);
    const wire_spec wire{.marker = marker,
                         .series = table.series_id({"t", "q", true}),
                         .arg_count = static_cast<__u8>(parameters.size())};
    return (*table.intern(Spec{.wire = wire, .info = table.intern({0, "t", name, parameters})}))
        ->id;
  }

  void send(wire_type type, std::uint32_t thread, std::uint64_t time, std::uint64_t start_ns) {
    const wire_header header{.type = static_cast<__u16>(type),
                             .detail = type == WIRE_SPAN_START ? start_spec : end_spec,
                             .time = time,
                             .tgid = kTgid};
    const std::array<std::uint64_t, 2> arguments{thread, 42};
    std::string record = bytes_of(header) + bytes_of(wire_span{{thread, kTgid}, start_ns});
    record += bytes_of(arguments).substr(0, type == WIRE_SPAN_START ? 8 : 16);
    hits.spans().handle(record, nullptr);
  }

  void start(std::uint32_t thread, std::uint64_t time) {
    maps.open_spans().insert({thread, kTgid}, {.start_ns = time});
    send(WIRE_SPAN_START, thread, time, 0);
  }

  void end(std::uint32_t thread, std::uint64_t time, wire_type type = WIRE_SPAN_END) {
    send(type, thread, time, maps.open_spans().find({thread, kTgid})->start_ns);
    maps.open_spans().erase({thread, kTgid});
  }

  std::uint64_t lost() { return emitter.losses().total(); }

  Options options{.spans = true};
  FakeClock clock;
  FakeMarkerMaps maps;
  EventLog log;
  emit::Emitter emitter{clock};
  Hits hits{options, maps, emitter};
  std::uint32_t start_spec = add_spec("q__start", {{"id"}});
  std::uint32_t end_spec = add_spec("q__done", {{"id"}, {"rows"}});
};

TEST_CASE_FIXTURE(Fixture, "a span has its start's arguments, and those that only its end has") {
  start(1, 100);
  start(2, 110);
  end(1, 130);
  end(2, 190);
  CHECK(log.take() == "span q id=1 rows=42 30ns; span q id=2 rows=42 80ns");
  CHECK(hits.table().totals().at(0).written == 2);
}

TEST_CASE_FIXTURE(Fixture, "the start of a span that is cancelled counts as filtered") {
  start(1, 100);
  end(1, 130, WIRE_SPAN_CANCEL);
  CHECK(log.take().empty());
  CHECK(hits.table().totals().at(0).filtered == 1);
}

TEST_CASE_FIXTURE(Fixture, "an end without its start is lost") {
  send(WIRE_SPAN_END, 1, 130, 100);
  CHECK(log.take().empty());
  CHECK(lost() == 1);
}

TEST_CASE_FIXTURE(Fixture, "a thread leaves only its own spans unfinished") {
  start(1, 100);
  start(2, 100);
  hits.spans().abandon(kTgid, 1, 150);
  CHECK(log.take() == "span q id=1 50ns unfinished");
  CHECK(maps.open_spans().entries.size() == 1);
}

TEST_CASE_FIXTURE(Fixture, "an unfinished span is subject to --slower-than") {
  options.slower_than = std::chrono::nanoseconds(60);
  start(1, 50);
  start(2, 100);
  hits.spans().finish(150);
  CHECK(log.take() == "span q id=1 100ns unfinished");
}

TEST_CASE_FIXTURE(Fixture, "a start is lost once two searches have not found it in the kernel") {
  start(1, 100);
  maps.open_spans().erase({1, kTgid});
  hits.spans().find_abandoned(200);
  CHECK(lost() == 0);
  hits.spans().find_abandoned(300);
  CHECK(lost() == 1);
}

TEST_CASE_FIXTURE(Fixture, "the spans of a process that has left the table are given up") {
  start(1, 100);
  hits.spans().find_abandoned(200);
  CHECK(log.take().empty());
  maps.targets().erase(kTgid);
  hits.spans().find_abandoned(250);
  CHECK(log.take().empty());  // the record of its exit may be in the ring
  hits.spans().find_abandoned(300);
  CHECK(log.take() == "span q id=1 200ns unfinished");
}

}  // namespace
}  // namespace proctap::hits
