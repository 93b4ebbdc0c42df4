#include "emit/emitter.h"

#include <doctest/doctest.h>

namespace proctap::emit {
namespace {

struct Recorder : Sink {
  bool write(const Event& event) override {
    if (const auto* lost = std::get_if<event::Lost>(&event.body); lost != nullptr && accepts)
      losses.push_back(*lost);
    return accepts;
  }
  void warn(const Error& warning) override { warnings.push_back(warning.cause); }

  bool accepts = true;
  std::vector<event::Lost> losses;
  std::vector<std::string> warnings;
};

TEST_CASE("what a sink refuses is reported, in full, once it accepts again") {
  Recorder sink;
  const Clock clock;
  Emitter emitter(clock);
  emitter.connect(sink);
  sink.accepts = false;
  CHECK(emitter.emit(1, event::Fork{}) == Fate::lost);
  CHECK_FALSE(emitter.report_loss());
  CHECK(emitter.emit(2, event::Marker{}) == Fate::lost);
  sink.accepts = true;
  CHECK(emitter.report_loss());
  CHECK(emitter.report_loss());
  REQUIRE(sink.losses.size() == 1);
  CHECK(sink.losses[0].stage == LossStage::output);
  CHECK(sink.losses[0].count == 2);
}

TEST_CASE("--count is of markers if any is chosen, and else of what processes do") {
  for (const bool with_markers : {true, false}) {
    Recorder sink;
    const Clock clock;
    Emitter emitter(clock);
    Options options{.count = 1};
    if (with_markers) options.markers = {"a:b"};
    emitter.configure(options);
    emitter.connect(sink);
    emitter.emit(1, event::Present{});
    CHECK_FALSE(emitter.count_reached());
    emitter.emit(2, event::Exec{});
    CHECK(emitter.count_reached() == !with_markers);
    CHECK(emitter.emit(3, event::Marker{}) == Fate::written);
    CHECK(emitter.emit(4, event::Marker{}) == (with_markers ? Fate::filtered : Fate::written));
    CHECK(emitter.emit(5, event::Exit{}) == (with_markers ? Fate::written : Fate::filtered));
  }
}

TEST_CASE("a warning waits for the sink, and is given once") {
  Recorder sink;
  const Clock clock;
  Emitter emitter(clock);
  emitter.warn({"early"});
  emitter.connect(sink);
  emitter.warn({"early"});
  emitter.warn({"late"});
  CHECK(sink.warnings == std::vector<std::string>{"early", "late"});
}

}  // namespace
}  // namespace proctap::emit
