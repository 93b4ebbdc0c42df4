#include <doctest/doctest.h>

#include <ostream>

#include "emit/emitter.h"

namespace proctap::emit {
namespace {

struct SlowStack final : PendingStack {
  [[nodiscard]] std::size_t size() const override { return 1U << 20U; }
  void request() override {}
  bool is_ready() override { return ready; }
  bool append_frames(std::vector<Frame>& frames) const override {
    frames.push_back({.function = "main"});
    return true;
  }

  bool ready = false;
};

struct Fixture : Sink {
  Fixture() {
    emitter.connect(*this);
    lines.clear();
  }

  bool write(const Event& event) override {
    if (!accepts) return false;
    lines += std::string(kEventNames[event.body.index()]) + ' ';
    if (const auto* hit = std::get_if<event::Marker>(&event.body)) {
      lines += std::string(hit->stack[0].function) + ' ';
    } else if (const auto* exec = std::get_if<event::Exec>(&event.body)) {
      lines += std::string(exec->argv.words[1]) + ' ' + std::string(exec->process.comm) + ' ';
    } else if (const auto* lost = std::get_if<event::Lost>(&event.body)) {
      lines += std::to_string(lost->count) + ' ';
    }
    return true;
  }

  void hit() {
    emitter.emit_hit(1, event::Marker{}, stack,
                     [this](Fate fate) { ++fates.at(static_cast<std::size_t>(fate)); });
  }

  const Clock clock{};
  Emitter emitter{clock};
  std::shared_ptr<SlowStack> stack = std::make_shared<SlowStack>();
  bool accepts = true;
  std::string lines;
  std::array<int, 3> fates{};  // written, filtered, lost
};

TEST_CASE_FIXTURE(Fixture, "events wait behind a stack, with copies of their texts") {
  hit();
  std::string text = "word";
  std::array<std::string_view, 2> words{"", text};
  emitter.emit(2, event::Exec{.process = {.comm = text}, .argv = {words}});
  text.assign("gone");
  words = {};
  CHECK_FALSE(emitter.write_held(true));
  CHECK(lines.empty());
  stack->ready = true;
  CHECK(emitter.write_held(false));
  CHECK(lines == "marker main exec word word ");
  CHECK(fates == std::array{1, 0, 0});
}

TEST_CASE_FIXTURE(Fixture, "hits that find no room are lost, and leave room for other events") {
  for (int n = 0; n < 100; ++n) hit();
  CHECK(emitter.congested());
  CHECK(emitter.emit(2, event::Exit{}) == Fate::written);
  stack->ready = true;
  CHECK(emitter.write_held(false));
  CHECK(fates == std::array{64, 0, 36});
  CHECK(emitter.report_loss());
  CHECK(lines.ends_with("marker main exit lost 36 "));
}

TEST_CASE_FIXTURE(Fixture, "held events that the sink refuses are counted, and so told of") {
  hit();
  emitter.losses().add(LossStage::ring_marker, 7);
  CHECK(emitter.report_loss());
  stack->ready = true;
  accepts = false;
  CHECK(emitter.write_held(true));
  CHECK_FALSE(emitter.report_loss());
  accepts = true;
  CHECK(emitter.report_loss());
  CHECK(lines == "lost 7 lost 1 ");
  CHECK(fates == std::array{0, 0, 1});
}

TEST_CASE_FIXTURE(Fixture, "hits beyond --count are filtered without waiting for their stacks") {
  emitter.configure({.markers = {"*"}, .count = 1});
  stack->ready = true;
  hit();
  stack = std::make_shared<SlowStack>();
  hit();
  CHECK(emitter.write_held(false));
  CHECK(fates == std::array{1, 1, 0});
}

}  // namespace
}  // namespace proctap::emit
