// The gaps and the warnings in a recording, in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "report/model/runs.h"

namespace proctap::report {

// What one `gap` line says. Its text is valid UTF-8, and cut if it is very long.
struct GapRecord {
  // `time` is that of the line.
  GapRecord(const event::Gap& gap, Moment time);

  std::string reason;
  std::optional<std::string> file;  // none: any
  std::string detail;
  std::optional<std::int32_t> pid;
  std::uint64_t count;  // more than 1 if it stands for a flood
  Moment begin;
  std::optional<Moment> end;
};

// The gaps of one reason in one file.
struct GapRow {
  GapRecord first;
  std::uint64_t count = 0;
  std::uint64_t open = 0;         // whose end is not in the recording
  std::uint64_t duration_ns = 0;  // the sum over the others
};

class Gaps final : public Sink {
 public:
  // Past this many rows, further files share a row for each reason.
  static constexpr std::size_t kMaxRows = 1000;
  // Past this many open at once, a gap is counted again when it is repeated or ends.
  static constexpr std::size_t kMaxOpen = 20'000;

  struct Open {
    GapRecord gap;
    std::size_t row;
  };
  // By run, job and id.
  using OpenById = std::map<std::tuple<std::size_t, std::size_t, std::uint64_t>, Open>;

  // `runs` must be given each event first.
  explicit Gaps(const Runs& runs) : runs_(runs) {}

  bool write(const Event& event) override;

  // These include the gaps that only a `summary` tells of, under the reason "unknown".
  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] std::uint64_t count_in_run(std::size_t run) const;
  [[nodiscard]] std::map<std::string, std::uint64_t> by_reason() const;

  // Those with an open gap come first, then the longest.
  [[nodiscard]] std::vector<const GapRow*> rows() const;
  [[nodiscard]] const OpenById& open() const { return open_; }

 private:
  std::size_t row_for(GapRecord gap);

  const Runs& runs_;
  std::vector<GapRow> rows_;
  std::map<std::pair<std::string, std::optional<std::string>>, std::size_t> row_by_key_;
  OpenById open_;
  std::map<std::size_t, std::uint64_t> counted_by_run_;
};

struct Warnings final : Sink {
  static constexpr std::size_t kMaxRows = 100;

  struct Row {
    std::string cause, hint;
    std::uint64_t count = 0;
  };

  bool write(const Event& event) override;

  std::uint64_t count = 0;
  std::vector<Row> rows;  // the first causes that differ
};

// A sentence on all the gaps; none if there is no gap.
std::optional<std::string> describe(const Gaps& gaps);
std::string describe(const GapRow& row);
std::string describe(const Warnings::Row& row);

}  // namespace proctap::report
