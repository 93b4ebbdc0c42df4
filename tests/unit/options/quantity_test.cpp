#include "options/quantity.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <ostream>
#include <random>
#include <string>
#include <utility>

namespace proctap::options {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kMostOfAll = ~std::uint64_t{0};

TEST_CASE("sizes are read in every usual spelling") {
  for (const std::string_view text : {"8388608", "8M", "8m", "8MB", "8MiB", "8mib", "8Mi", " 8 M ",
                                      "8192K", "8.0M", "0.0078125G", "8388608 bytes"}) {
    CAPTURE(text);
    CHECK(*parse_size(text) == 8388608);
  }
  CHECK(*parse_size(".5k") == 512);
  CHECK(*parse_size("9223372036854775807") == kMostOfAll / 2);
}

TEST_CASE("what is no size is refused") {
  for (const std::string_view text :
       {"", "M", "-1", "+1", "8X", "1,024", "1 024", "1.", "1.2.3", "1e3", "0x10", "8M8",
        "9223372036854775808", "8388608T", "999999999999999999999999999T"}) {
    CAPTURE(text);
    REQUIRE_FALSE(parse_size(text));
    CHECK(parse_size(text).error().kind == ErrorKind::usage);
  }
}

TEST_CASE("times are exact, and may have several parts") {
  CHECK(*parse_time("500ms") == 500ms);
  CHECK(*parse_time("0.1s") == 100ms);
  CHECK(*parse_time("1.000000001 s") == 1s + 1ns);
  CHECK(*parse_time("250\u00b5s") == 250us);
  CHECK(*parse_time("1h30m") == 90min);
  CHECK(*parse_time("1 day 2 hours") == 26h);
  CHECK(*parse_time("0") == 0s);
}

TEST_CASE("a time without a unit is not guessed at") {
  CHECK(parse_time("10").error().hint == "write 10s for seconds, 10ms or 10m");
  for (const std::string_view text :
       {"", "s", "-1s", "1m30", "1y", "1,5s", "106752d", "100000d100000d"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_time(text));
  }
}

TEST_CASE("numbers stop at their limit") {
  CHECK(*parse_number("255", 255) == 255);
  CHECK(parse_number("256", 255).error().hint == "the most is 255");
  CHECK(*parse_number("18446744073709551615", kMostOfAll) == kMostOfAll);
  CHECK_FALSE(parse_number("18446744073709551616", kMostOfAll));
  CHECK_FALSE(parse_number("-1", kMostOfAll));
}

TEST_CASE("any size reads back, or is refused if it would overflow") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 5000; ++round) {
    const std::uint64_t count = random() >> (random() % 64);
    const std::uint64_t power = random() % 5;
    const std::string text = fmt::format("{}{}", count, "BKMGT"[power]);
    CAPTURE(text);
    const auto size = parse_size(text);
    REQUIRE(static_cast<bool>(size) == (count >> (63 - 10 * power) == 0));
    if (size) REQUIRE(*size == count << (10 * power));
  }
}

TEST_CASE("any time reads back, as decimal seconds and in parts") {
  std::mt19937_64 random(2);
  for (int round = 0; round < 5000; ++round) {
    const auto ns = static_cast<std::int64_t>(random() >> (1 + random() % 63));
    const auto [seconds, rest] = std::pair{ns / 1'000'000'000, ns % 1'000'000'000};
    REQUIRE(parse_time(fmt::format("{}.{:09}s", seconds, rest))->count() == ns);
    REQUIRE(parse_time(fmt::format("{}h {}m{}s{}ns", seconds / 3600, seconds / 60 % 60,
                                   seconds % 60, rest))
                ->count() == ns);
  }
}

TEST_CASE("any text gives a quantity or a usage error with a remedy") {
  constexpr std::string_view kLetters = "0019.. -kmsihB\xc2\xb5";
  std::mt19937_64 random(3);
  for (int round = 0; round < 20000; ++round) {
    std::string text(random() % 8, ' ');
    for (char& letter : text) letter = kLetters[random() % kLetters.size()];
    CAPTURE(text);
    const auto time = parse_time(text);
    const auto size = parse_size(text);
    REQUIRE((time ? time->count() >= 0 : !time.error().hint.empty()));
    REQUIRE((size ? *size <= kMostOfAll / 2 : !size.error().hint.empty()));
  }
}

}  // namespace
}  // namespace proctap::options
