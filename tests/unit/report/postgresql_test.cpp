#include "report/model/postgresql.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

namespace proctap::report {
namespace {

// Gives a Postgresql the spans of a recording, in the order in which they were written.
struct Backends {
  void span(const MarkerInfo& info, std::span<const Value> args, std::int32_t pid,
            std::uint64_t start, std::uint64_t end, bool unfinished) {
    const Event event{end, static_cast<std::int64_t>(end),
                      event::Span{{{pid}, pid, &info, args, {}}, end - start, unfinished}};
    runs.write(event);
    processes.write(event);
    server.write(event);
  }

  void statement(std::string_view text, std::int32_t pid, std::uint64_t start, std::uint64_t end,
                 bool unfinished = false) {
    span(statement_info, std::array{Value{.text = text}}, pid, start, end, unfinished);
  }

  void wait(std::uint64_t type, std::int32_t pid, std::uint64_t start, std::uint64_t end,
            bool unfinished = false) {
    span(wait_info, std::array{Value{.bits = 5}, Value{.bits = type}, Value{.bits = 7}}, pid, start,
         end, unfinished);
  }

  [[nodiscard]] std::string waits() const {
    std::string lines;
    for (const LockWait& each : server.lock_waits) {
      lines += fmt::format("{} {}: {}\n", each.duration_ns.value_or(0), each.lock,
                           each.statement.value_or("-"));
    }
    return lines;
  }

  MarkerInfo statement_info{0, "postgresql", "statement", {{"query", ArgType::str}}};
  MarkerInfo wait_info{1, "postgresql", "lock__wait", {{"field1"}, {"lock_type"}, {"mode"}}};
  Runs runs;
  Processes processes{runs};
  Postgresql server{runs, processes, 3};
};

TEST_CASE_FIXTURE(Backends, "a wait has the statement of its own backend and time") {
  wait(5, 1, 110, 150);
  statement("of another backend", 2, 100, 160);
  statement("waited", 1, 100, 170);
  wait(99, 1, 200, 210);
  statement("later", 1, 300, 400);
  CHECK(waits() == "40 transaction 5: waited\n10 lock [5,0,0,0] of type 99: -\n");
}

TEST_CASE_FIXTURE(Backends, "a wait that an error ended lasts only as long as its statement") {
  statement("timed out", 1, 100, 130, true);
  for (std::uint64_t at = 200; at < 250; ++at) statement("typo", 1, at, at + 1, true);
  wait(5, 1, 110, 9000, true);
  wait(5, 2, 100, 9000, true);
  wait(5, 3, 8950, 9000, true);
  statement("still waits", 3, 8900, 9000, true);
  CHECK(waits() ==
        "50 transaction 5: still waits\n20 transaction 5: timed out\n0 transaction 5: -\n");
}

TEST_CASE_FIXTURE(Backends, "shapes are bounded, and the one that took longest stays") {
  statement("select slow", 1, 0, 1000);
  for (std::size_t n = 0; n < 2 * Postgresql::kMaxShapes; ++n) {
    statement(fmt::format("select c{}", n), 1, 1000, 1001);
  }
  CHECK(server.statements().size() <= Postgresql::kMaxShapes);
  CHECK(server.statements().size() + server.rows_dropped == 2 * Postgresql::kMaxShapes + 1);
  CHECK(server.statements().at("select slow").sum_ns == 1000);
}

}  // namespace
}  // namespace proctap::report
