// Text that fits the terminal, whatever a target put in it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace proctap::report {

// The columns that standard output has: COLUMNS, or else those of its terminal. None for a pipe or
// a file, in which nothing is cut.
std::optional<std::size_t> page_width();

// The columns that printable UTF-8 takes on a terminal.
std::size_t display_width(std::string_view text);

// Printable text of at most `width` columns: "..." stands for the middle of what is longer.
std::string fitted(std::string_view text, std::size_t width);

// Printable lines, broken at spaces to fit the page, or 80 columns if it has no width. The first
// starts with `lead`; the others line up after it.
std::string wrapped(std::string_view lead, std::string_view text);

// One printable line that starts with `lead`, cut to fit the page.
std::string fitted_line(std::string_view lead, std::string_view text);

class Table {
 public:
  // A heading that starts with ">" makes its column flush right. If the rows are too wide, the
  // widest of the other columns give way.
  explicit Table(const std::vector<std::string_view>& headings,
                 std::optional<std::size_t> page = page_width());

  // One cell for each heading, as raw text.
  void add(const std::vector<std::string>& cells);

  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] std::vector<std::size_t> widths() const;

  std::optional<std::size_t> page_;
  std::vector<bool> flush_right_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace proctap::report
