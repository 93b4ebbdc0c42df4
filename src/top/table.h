// One of the tables of `top` as text: its columns, the order of its rows, and a row's line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "top/activity.h"

namespace proctap::top {

enum class Column : std::uint8_t { rate, total, p50, p99, time, sum_rate, sum, name };

enum class Letters : std::uint8_t { ascii, unicode };

struct TableStyle {
  std::optional<Column> sorted_by{};  // none: what suits the table
  bool is_reversed = false;
  std::string filter{};  // only the rows whose name has this, in any case
  Letters letters = Letters::ascii;
  bool is_whole_run = false;  // rates and percentiles are those of the run, with no history
  bool has_exact_numbers = false;
};

// It refers to `tables`.
class Table {
 public:
  Table(const Tables& tables, Subject subject, const Question& question, TableStyle style);

  [[nodiscard]] const std::vector<const Rows::value_type*>& rows() const { return rows_; }
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  [[nodiscard]] Column sorted_by() const { return sorted_by_; }

  // The heading of the sorted column has an arrow.
  [[nodiscard]] std::string heading() const;
  [[nodiscard]] std::string line(const Row& row) const;

 private:
  [[nodiscard]] double number(const Row& row, Column column) const;
  [[nodiscard]] std::string cell(const Row& row, Column column) const;
  [[nodiscard]] std::string history(const Row& row) const;
  [[nodiscard]] std::size_t width_of(Column column) const;

  TableStyle style_;
  double seconds_;
  std::string name_heading_;
  std::size_t in_heading_ = 0;  // the bytes at the start of each name that it stands for
  std::vector<Column> columns_;
  Column sorted_by_ = Column::rate;
  std::vector<const Rows::value_type*> rows_;
};

// Its series, then its label.
std::string full_name(const Row& row);

// At most five characters and a sign: "9999", "12.3k", "1.50M". A fraction is kept below 100.
std::string short_number(double number);

// "lost 0  gaps 0  warnings 0"
std::string health_text(const Health& health);

// The tables that have rows, for a reader without a terminal.
std::string plain_tables(const Tables& tables, const Health& health, const Question& question,
                         bool is_whole_run);

}  // namespace proctap::top
