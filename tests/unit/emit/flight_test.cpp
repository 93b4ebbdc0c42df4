#include <doctest/doctest.h>

#include <algorithm>
#include <ostream>
#include <random>

#include "base/clock.h"
#include "emit/flight_recorder.h"

namespace proctap::emit {
namespace {

constexpr std::size_t kRoom = std::size_t{64} << 10U;
constexpr std::uint64_t kHour = 3600 * kSecond;

// A hit's argument is its number, and its text is made from that.
struct Flight {
  Flight() { recorder.configure(kSecond, kRoom, now); }

  static std::string text_of(std::uint64_t number) {
    return std::string(number * 37 % 300, static_cast<char>(number));  // NOLINT(*-init-list)
  }

  void hit(std::int32_t pid) {
    const std::uint64_t number = fates.size();
    fates.push_back(0);
    const std::string text = text_of(number);
    const std::array values{Value{ValueState::truncated, number, text}};
    recorder.keep(now, {{pid, 0, 1, "name"}, pid, &info, values}, nullptr, nullptr,
                  Tally([this, number](Fate) { ++fates[number]; }));
  }

  // The numbers of the hits that are dumped.
  std::vector<std::uint64_t> dump(Trigger trigger, std::int32_t pid) {
    const Process process{pid, 0, 1};
    const std::unique_ptr<Dump> taken = recorder.take(trigger, &process, now).dump;
    std::vector<std::uint64_t> numbers;
    for (std::uint64_t previous = 0; taken->count() > 0; taken->pop()) {
      CHECK(std::exchange(previous, taken->oldest_ns()) <= taken->oldest_ns());
      const HitQueue::Hit kept = taken->oldest();
      const auto& marker = std::get<event::Marker>(kept.body);
      CHECK(marker.args[0].text == text_of(marker.args[0].bits));
      CHECK(marker.process.comm == "name");
      numbers.push_back(marker.args[0].bits);
      kept.tally(Fate::written);
    }
    return numbers;
  }

  const MarkerInfo info{0, "p", "n", {{"text", ArgType::str}}};
  FlightRecorder recorder;
  std::uint64_t now = kSecond;
  std::vector<int> fates;  // how often each hit was counted
};

TEST_CASE_FIXTURE(Flight, "whatever happens, memory stays bounded and each hit is counted once") {
  std::mt19937 random(20261225);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable
  for (int step = 0; step < 50'000; ++step) {
    now += random() % kMillisecond;
    const auto pid = static_cast<std::int32_t>(random() % 3 == 0 ? random() % 40 : 0);
    const auto action = random() % 2000;
    if (action < kTriggerNames.size()) {
      dump(static_cast<Trigger>(action), pid);
    } else if (action < 20) {
      recorder.release({pid, 0, 1});
    } else if (action < 25) {
      recorder.discard_old(now);
    } else {
      hit(pid);
    }
    REQUIRE(recorder.size() <= kRoom);
  }
  recorder.configure(0, kRoom, now);
  CHECK(recorder.size() == 0);
  CHECK(std::ranges::count(fates, 1) == fates.size());
}

TEST_CASE_FIXTURE(Flight, "slow spans leave some allowance to a crash, and it grows back") {
  const auto fill_and_dump = [this](Trigger trigger) {
    for (int n = 0; n < 1000; ++n) hit(1);
    return dump(trigger, 1).size();
  };
  for (int n = 0; n < 3; ++n) CHECK(fill_and_dump(Trigger::slow) > 200);
  CHECK(fill_and_dump(Trigger::slow) == 0);
  CHECK(fill_and_dump(Trigger::crash) > 200);
  CHECK(fill_and_dump(Trigger::crash) < 50);
  CHECK(fill_and_dump(Trigger::crash) == 1);
  CHECK(fill_and_dump(Trigger::signal) > 200);
  now += kHour;
  CHECK(fill_and_dump(Trigger::crash) > 200);
}

TEST_CASE_FIXTURE(Flight, "only a living process keeps a hit that is too old") {
  hit(1);
  hit(2);
  recorder.release({2, 0, 1});
  now += kHour;
  recorder.discard_old(now);
  CHECK(fates == std::vector{0, 1});
  CHECK(dump(Trigger::crash, 3).empty());
  CHECK(dump(Trigger::crash, 1) == std::vector<std::uint64_t>{0});
}

}  // namespace
}  // namespace proctap::emit
