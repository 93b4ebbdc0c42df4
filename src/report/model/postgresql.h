// PostgreSQL's statements by their shape, and its waits for locks with the statements that waited.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/markers.h"
#include "report/model/processes.h"

namespace proctap::report {

// The row of Postgresql::statements() that a span counts in. None for any other hit.
std::optional<std::string> shape_of(const event::Marker& marker);
// The same for a row of statistics.
std::optional<std::string> shape_of(const event::Stats& stats);

struct ShapeTotals {
  std::uint64_t count = 0;  // finished ones; only these have a duration
  std::uint64_t unfinished = 0;
  std::uint64_t sum_ns = 0;
  Histogram durations;
};

struct LockWait {
  std::size_t process = 0;  // ProcessRecord::index
  Moment start = 0;
  // A wait that ends in an error has no end of its own, so it takes that of its statement.
  std::optional<std::uint64_t> duration_ns;
  bool unfinished = false;
  std::string lock, mode;  // as the server's log has them: "transaction 745", "ShareLock"
  std::optional<std::string> statement{};
};

class Postgresql final : public Sink {
 public:
  // Past this many shapes, the half that took less time is dropped.
  static constexpr std::size_t kMaxShapes = 5'000;

  // A recording can tell of a statement in each of these ways, so only the first that it has is
  // used. The last two are the names of spans.
  enum class Source : std::uint8_t { stats, statement, query };
  static constexpr std::array<std::string_view, 3> kSourceNames{"stats", "statement", "query"};

  using Shapes = std::map<std::string, ShapeTotals>;

  // `runs` and `processes` must be given each event first.
  Postgresql(const Runs& runs, const Processes& processes, std::size_t waits_kept)
      : runs_(runs), processes_(processes), waits_kept_(waits_kept) {}

  bool write(const Event& event) override;

  [[nodiscard]] std::optional<Source> source() const;
  [[nodiscard]] const Shapes& statements() const;

  std::vector<LockWait> lock_waits;  // the longest first
  std::uint64_t rows_dropped = 0;

 private:
  struct Statement {
    Moment start = 0, end = 0;
    std::string text;
    bool has_true_end = true;  // an unfinished `query` span goes on until the next one
  };
  // An unfinished wait is written long after its statement, so the last few that failed are kept.
  struct Backend {
    std::deque<Statement> failed;
    Moment last_failure = 0;
  };

  ShapeTotals& totals_of(Source source, std::string shape);
  void add_stats(const event::Stats& stats);
  void add_statement(const event::Span& span, Source source);
  void add_wait(const event::Span& span);
  static bool take_statement(LockWait& wait, const Statement& statement);
  void sort_waits();

  const Runs& runs_;
  const Processes& processes_;
  std::size_t waits_kept_;
  std::array<Shapes, kSourceNames.size()> shapes_;
  std::map<std::size_t, Backend> backends_;  // by ProcessRecord::index
};

}  // namespace proctap::report
