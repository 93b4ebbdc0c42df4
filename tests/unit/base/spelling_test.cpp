// Durations, shell words, times and base64.
#include <doctest/doctest.h>

#include <random>

#include "base/duration_text.h"
#include "base/rfc3339.h"
#include "base/shell_word.h"
#include "base/value_text.h"

namespace proctap {
namespace {

TEST_CASE("durations have three digits below a minute, and two units from there on") {
  CHECK(duration_text(999) == "999ns");
  CHECK(duration_text(9'999) == "10.0us");
  CHECK(duration_text(12'345'678) == "12.3ms");
  CHECK(duration_text(999'499'000) == "999ms");
  CHECK(duration_text(999'999'999) == "1.00s");
  CHECK(duration_text(90'000'000'000) == "1m30s");
  CHECK(duration_text(3'660'000'000'000) == "1h01m");
  CHECK(duration_text(266'400'000'000'000) == "3d02h");
}

TEST_CASE("a word is quoted only if a shell would change it") {
  CHECK(shell_word("--out=a/b.c") == "--out=a/b.c");
  CHECK(shell_word("") == "''");
  CHECK(shell_word("~/[ab]") == "'~/[ab]'");
  CHECK(shell_word("it's") == R"('it'\''s')");
}

TEST_CASE("RFC 3339 times") {
  CHECK(rfc3339(0) == "1970-01-01T00:00:00.000000000Z");
  CHECK(rfc3339(-1) == "1969-12-31T23:59:59.999999999Z");
  CHECK(rfc3339(1'798'174'801'000'000'009) == "2026-12-25T05:00:01.000000009Z");
  CHECK(parse_rfc3339("2026-12-25T05:00:01.123456789Z") == 1'798'174'801'123'456'789);
  CHECK(parse_rfc3339("2026-12-25T06:30:01.5+01:30") == 1'798'174'801'500'000'000);
  CHECK(parse_rfc3339("2026-12-25 05:00:01Z") == 1'798'174'801'000'000'000);
  CHECK(parse_rfc3339("1970-01-01T00:00:00Z") == 0);
  for (const char* bad : {"", "2026-12-25", "2026-12-25T05:00:01", "9999-01-01T00:00:00Z"}) {
    CHECK_FALSE(parse_rfc3339(bad));
  }
}

TEST_CASE("any bytes come back from base64") {
  CHECK(parse_base64("Y2Fm6Q==") == "caf\xe9");
  CHECK_FALSE(parse_base64("Y2 m"));
  std::mt19937 random(1);
  for (std::string bytes; bytes.size() < 200; bytes += static_cast<char>(random())) {
    std::string text(base64_room(bytes), ' ');
    put_base64(text.data(), bytes);
    REQUIRE(parse_base64(text) == bytes);
  }
}

}  // namespace
}  // namespace proctap
