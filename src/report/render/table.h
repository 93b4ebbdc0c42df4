// Text that fits 80 columns, whatever a target put in it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace proctap::report {

inline constexpr std::size_t kPageWidth = 80;

// The columns that printable UTF-8 takes on a terminal.
std::size_t display_width(std::string_view text);

// Printable text of at most `width` columns: "..." stands for the middle of what is longer.
std::string fitted(std::string_view text, std::size_t width);

// Printable lines, broken at spaces. The first starts with `lead`; the others line up after it.
std::string wrapped(std::string_view lead, std::string_view text);

class Table {
 public:
  // A heading that starts with ">" makes its column flush right. If the rows are too wide, the
  // widest of the other columns give way.
  explicit Table(const std::vector<std::string_view>& headings);

  // One cell for each heading, as raw text.
  void add(const std::vector<std::string>& cells);

  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] std::vector<std::size_t> widths() const;

  std::vector<bool> flush_right_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace proctap::report
