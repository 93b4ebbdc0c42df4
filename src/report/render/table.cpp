#include "report/render/table.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <numeric>

#include "base/diagnostics.h"
#include "base/text.h"
#include "base/utf8.h"

namespace proctap::report {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kGap = "  ";
constexpr std::size_t kNarrowestPage = 60;
constexpr std::size_t kWidestPage = 10'000;
constexpr std::size_t kUsualPage = 80;
// On a page without a width, a wider cell pushes the rest of its own row aside, and no other.
constexpr std::size_t kWidestColumn = 48;

std::optional<std::size_t> measure_page() {
  const char* const variable = std::getenv("COLUMNS");
  const std::string_view digits = variable != nullptr ? variable : "";
  std::size_t columns = 0;
  std::from_chars(digits.begin(), digits.end(), columns);
  if (winsize size{}; columns == 0 && ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
    columns = size.ws_col > 0 ? size.ws_col : kUsualPage;
  }
  if (columns == 0) return std::nullopt;
  return std::clamp(columns, kNarrowestPage, kWidestPage);
}

// The output is UTF-8 whatever the user's locale. A width that is not known counts as the widest.
std::size_t character_width(char32_t code) {
  if (code < 0x80) return 1;
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = ::uselocale(utf8);
  const int width = ::wcwidth(static_cast<wchar_t>(code));
  ::uselocale(previous);
  return width < 0 ? 2 : static_cast<std::size_t>(width);
}

// The bytes of the longest start of `text` that takes at most `width` columns.
std::size_t bytes_within(std::string_view text, std::size_t width) {
  std::size_t bytes = 0;
  while (bytes < text.size()) {
    const Utf8Step step = next_utf8(text.substr(bytes));
    if (character_width(step.code) > width) break;
    width -= character_width(step.code);
    bytes += step.size;
  }
  return bytes;
}

std::string fitted_if(bool cuts, std::string_view text, std::size_t width) {
  return cuts ? fitted(text, width) : printable(text);
}

}  // namespace

std::optional<std::size_t> page_width() {
  static const std::optional<std::size_t> width = measure_page();
  return width;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Utf8Step step = next_utf8(text);
    width += character_width(step.code);
    text.remove_prefix(step.size);
  }
  return width;
}

std::string fitted(std::string_view text, std::size_t width) {
  std::string shown = printable(text);
  const std::size_t whole = display_width(shown);
  if (whole <= width) return shown;
  if (width <= kEllipsis.size()) return std::string(kEllipsis.substr(0, width));
  // The end of a command is often what tells it from its siblings.
  const std::size_t tail_width = (width - kEllipsis.size()) / 3;
  std::string_view tail = std::string_view(shown).substr(bytes_within(shown, whole - tail_width));
  if (display_width(tail) > tail_width) tail.remove_prefix(next_utf8(tail).size);
  return shown.substr(0, bytes_within(shown, width - kEllipsis.size() - tail_width))
      .append(kEllipsis)
      .append(tail);
}

std::string wrapped(std::string_view lead, std::string_view text) {
  const std::size_t room = page_width().value_or(kUsualPage) - lead.size();
  std::string lines(lead);
  std::size_t used = 0;
  for (const std::string_view raw : split(text, ' ')) {
    const std::string word = fitted_if(page_width().has_value(), raw, room);
    const std::size_t width = display_width(word);
    if (used > 0 && used + 1 + width > room) {
      lines.append("\n").append(lead.size(), ' ');
      used = 0;
    } else if (used > 0) {
      lines += ' ';
      ++used;
    }
    lines += word;
    used += width;
  }
  return lines + '\n';
}

std::string fitted_line(std::string_view lead, std::string_view text) {
  const std::size_t room = page_width().value_or(kUsualPage) - lead.size();
  return std::string(lead).append(fitted_if(page_width().has_value(), text, room)).append("\n");
}

Table::Table(const std::vector<std::string_view>& headings, std::optional<std::size_t> page)
    : page_(page), rows_(1) {
  for (const std::string_view heading : headings) {
    flush_right_.push_back(heading.starts_with('>'));
    rows_[0].emplace_back(heading.substr(flush_right_.back() ? 1 : 0));
  }
}

void Table::add(const std::vector<std::string>& cells) {
  std::vector<std::string>& row = rows_.emplace_back();
  // Three times the page keeps all of the start and the end that text() could show.
  for (const std::string& cell : cells)
    row.push_back(fitted_if(page_.has_value(), cell, 3 * page_.value_or(0)));
}

std::vector<std::size_t> Table::widths() const {
  std::vector<std::size_t> widths(flush_right_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::size_t width = display_width(row[i]);
      if (page_ || width <= kWidestColumn) widths[i] = std::max(widths[i], width);
    }
  }
  if (!page_) return widths;
  const auto gives_way_less = [&](const std::size_t& a, const std::size_t& b) {
    const auto slack = [&](const std::size_t& width) {
      const auto column = static_cast<std::size_t>(&width - widths.data());
      return std::pair(!flush_right_[column] && width > 2 * kEllipsis.size(), width);
    };
    return slack(a) < slack(b);
  };
  const std::size_t gaps = kGap.size() * (widths.size() - 1);
  while (std::accumulate(widths.begin(), widths.end(), gaps) > *page_) {
    --*std::ranges::max_element(widths, gives_way_less);
  }
  return widths;
}

std::string Table::text() const {
  const std::vector<std::size_t> width = widths();
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < width.size(); ++i) {
      const std::string cell = fitted_if(page_.has_value(), row[i], width[i]);
      const std::string padding(width[i] - std::min(width[i], display_width(cell)), ' ');
      line.append(flush_right_[i] ? padding + cell : cell + padding).append(kGap);
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

}  // namespace proctap::report
