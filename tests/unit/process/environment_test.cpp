#include "process/environment.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace proctap::process {
namespace {

// `entries` are separated by '|'. A blanked value is shown as '#', and what is cut ends with "...".
std::string chosen(std::vector<std::string> globs, std::string entries,
                   ValueState state = ValueState::whole) {
  std::ranges::replace(entries, '|', '\0');
  EnvironmentReader reader({.max_string = 24, .env = std::move(globs)});
  const std::optional<Environment> environment = reader.read({entries, state});
  if (!environment) return "none";
  std::string shown;
  for (const NamedText& each : environment->variables) {
    shown += fmt::format("{}={}{}{} ", each.name, each.value.text, each.redacted ? "#" : "",
                         each.value.state == ValueState::truncated ? "..." : "");
  }
  return shown + (environment->truncated ? "..." : "");
}

TEST_CASE("variables are chosen as getenv would find them") {
  CHECK(chosen({}, "A=1|") == "none");
  CHECK(chosen({"A*"}, "B=0|A=1=2|A=3|AB|AC=||=x|A\xff=4|") == "A=1=2 AC= ");
}

TEST_CASE("what looks like a secret is blanked unless it is named exactly") {
  CHECK(chosen({"*"}, "PGPASSWORD=x|api_key=x|PWD=/a|MYSQL_PWD=x|TOKEN=|") ==
        "PGPASSWORD=# api_key=# PWD=/a MYSQL_PWD=# TOKEN= ");
  CHECK(chosen({"*", "TOKEN", "DB"}, "TOKEN=x|TOKENS=x|DB=a://u:p@h|") ==
        "TOKEN=x TOKENS=# DB=a://u:p@h ");
  CHECK(chosen({"*"}, "A=a://h/@x|B=a://h b://u@h|") == "A=a://h/@x B=# ");
  CHECK(chosen({"ERL_FLAGS"}, "ERL_FLAGS=-a -setcookie x|") == "ERL_FLAGS=# ");
}

TEST_CASE("a password is blanked though the environment ends before its '@'") {
  CHECK(chosen({"*"}, "A=a://u:p", ValueState::truncated) == "A=# ...");
  CHECK(chosen({"*"}, "A=a://h:1|") == "A=a://h:1 ");
}

TEST_CASE("values and environments have limits") {
  const std::string fits(24, 'x');
  CHECK(chosen({"*"}, fmt::format("A={0}|B={0}y|", fits)) == fmt::format("A={0} B={0}... ", fits));
  CHECK(chosen({"*"}, "A=1|B=2", ValueState::truncated) == "A=1 B=2... ...");
  CHECK(chosen({"*"}, "", ValueState::unreadable) == "...");
  std::string many;
  for (std::size_t i = 0; i <= EnvironmentReader::kMostVariables; ++i)
    many += fmt::format("V{}=|", i);
  CHECK(chosen({"*"}, many).ends_with("V255= ..."));
}

TEST_CASE("no arrangement of other variables lets a secret through") {
  std::mt19937 random(14);
  const std::array<std::string_view, 7> pieces{"|", "=", "A", "KEY", "://", "@", " "};
  for (int round = 0; round < 2000; ++round) {
    std::string entries;
    for (auto left = random() % 12; left > 0; --left) entries += pieces[random() % pieces.size()];
    entries += "|MY_KEY=hidden|";
    const std::string shown = chosen({"*"}, entries);
    REQUIRE_MESSAGE(shown.ends_with("MY_KEY=# "), entries);
  }
}

}  // namespace
}  // namespace proctap::process
