// The titled tables that a text report is made of.
#pragma once

#include <fmt/core.h>

#include <limits>
#include <optional>
#include <string>

#include "base/duration_text.h"
#include "report/model/ranking.h"
#include "report/render/table.h"
#include "report/words.h"

namespace proctap::report {

inline constexpr std::size_t kListRows = 50;  // of a table that is meant to be complete

inline std::string duration_cell(std::optional<std::uint64_t> nanoseconds) {
  return nanoseconds ? duration_text(*nanoseconds) : "-";
}

inline std::string share_cell(std::uint64_t part, std::uint64_t whole) {
  if (whole == 0) return "-";
  return fmt::format("{:.1f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

class Sections {
 protected:
  explicit Sections(bool full) : full_(full) {}

  [[nodiscard]] std::size_t limit(std::size_t rows) const {
    return full_ ? std::numeric_limits<std::size_t>::max() : rows;
  }

  void section(std::string_view title, const Table& table, std::size_t left_out) {
    text_ += fmt::format("\n{}\n{}", title, table.text());
    if (left_out > 0) text_ += fmt::format("... and {} more; see --full\n", grouped(left_out));
  }

  // A table of the rows of a map with the highest scores.
  template <typename Rows, typename Score, typename Cells>
  void ranking(std::string_view title, Table table, const Rows& rows, std::size_t most, Score score,
               Cells cells) {
    if (rows.empty()) return;
    const auto shown = highest(rows, limit(most), [&](auto& row) { return score(row.second); });
    for (const auto* row : shown) table.add(cells(row->first, row->second));
    section(title, table, rows.size() - shown.size());
  }

  void dropped(std::uint64_t rows) {
    if (rows == 0) return;
    text_ += wrapped("", counted(rows, "small row") +
                             " went to bound memory, so the counts above may be too low.");
  }

  bool full_;
  std::string text_;
};

}  // namespace proctap::report
