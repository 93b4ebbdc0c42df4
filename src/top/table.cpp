#include "top/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/clock.h"
#include "base/duration_text.h"
#include "base/histogram.h"

namespace proctap::top {
namespace {

constexpr std::size_t kHistoryShown = 10;
constexpr std::size_t kPlainRows = 20;

// By Column.
constexpr std::array<std::string_view, 7> kHeadings{"RATE", "TOTAL", "P50", "P99",
                                                    "TIME", "SUM/S", "SUM"};

// By Letters: from nothing to the row's highest rate.
constexpr std::array<std::array<std::string_view, 9>, 2> kLevels{
    {{" ", "_", ".", ":", "-", "=", "+", "*", "#"}, {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}}};

}  // namespace

std::string full_name(const Row& row) {
  const bool has_both = !row.series.empty() && !row.label.empty();
  return fmt::format("{}{}{}", row.series, has_both ? " " : "", row.label);
}

std::string short_number(double number) {
  double size = std::abs(number);
  if (size < 9999.5)
    return fmt::format("{:.{}f}", number, size < 99.95 && size != std::floor(size) ? 1 : 0);
  const char* unit = "kMGTPEZ";
  for (size /= 1000; size >= 999.5 && unit[1] != '\0'; size /= 1000) ++unit;
  return fmt::format("{}{}{}", number < 0 ? "-" : "", three_digits(size), *unit);
}

std::string health_text(const Health& health) {
  return fmt::format("lost {}  gaps {}  warnings {}", health.lost, health.gaps, health.warnings);
}

Table::Table(const Tables& tables, Subject subject, const Question& question, TableStyle style)
    : style_(std::move(style)),
      seconds_(static_cast<double>(std::max<std::uint64_t>(tables.elapsed_ns, 1)) / kSecond),
      columns_{Column::rate, Column::total} {
  const Rows& all = tables.of(subject);
  bool has_sum = false;
  bool has_one_series = true;
  const std::string_view first = all.empty() ? std::string_view() : all.begin()->second.series;
  std::string_view provider = first.substr(0, first.find(':') + 1);
  for (const Rows::value_type& entry : all) {
    has_sum |= entry.second.has_sum;
    has_one_series &= entry.second.series == first;
    if (!entry.second.series.starts_with(provider)) provider = {};
    if (style_.filter.empty() ||
        ::strcasestr(full_name(entry.second).c_str(), style_.filter.c_str()) != nullptr) {
      rows_.push_back(&entry);
    }
  }
  if (subject == Subject::processes) {
    name_heading_ = "PROCESS";
  } else {
    // Keys need the room, so what all rows begin with goes into the heading.
    if (question.by.empty() || provider.empty()) {
      name_heading_ = subject == Subject::spans ? "SPAN" : "MARKER";
    } else {
      name_heading_ = has_one_series ? std::string(first) : fmt::format("{}*", provider);
      in_heading_ = has_one_series ? first.size() + 1 : provider.size();
    }
    if (!question.by.empty()) name_heading_.append(" by ").append(question.by);
  }

  const bool has_time = subject == Subject::spans ||
                        (subject == Subject::processes && !tables.of(Subject::spans).empty());
  if (has_time) columns_.insert(columns_.end(), {Column::p50, Column::p99, Column::time});
  if (has_sum && !has_time) columns_.push_back(Column::sum_rate);
  if (has_sum) columns_.push_back(Column::sum);
  columns_.push_back(Column::name);

  sorted_by_ = has_time ? Column::time : has_sum ? Column::sum_rate : Column::rate;
  if (style_.sorted_by && std::ranges::count(columns_, *style_.sorted_by) != 0)
    sorted_by_ = *style_.sorted_by;
  const Column then_by = has_sum ? Column::sum : Column::total;
  if (sorted_by_ != Column::name) {
    std::ranges::stable_sort(rows_, std::ranges::greater(), [&](const Rows::value_type* entry) {
      return std::pair(number(entry->second, sorted_by_), number(entry->second, then_by));
    });
  }
  if (style_.is_reversed) std::ranges::reverse(rows_);
}

double Table::number(const Row& row, Column column) const {
  const auto& buckets = style_.is_whole_run ? row.buckets : row.recent_buckets;
  const auto total = static_cast<double>(row.total);
  const auto sum = static_cast<double>(row.sum);
  switch (column) {
    case Column::rate: return style_.is_whole_run ? total / seconds_ : row.rates.front();
    case Column::p50: return static_cast<double>(percentile(buckets, 50));
    case Column::p99: return static_cast<double>(percentile(buckets, 99));
    case Column::time: return static_cast<double>(row.time_ns);
    case Column::sum_rate: return style_.is_whole_run ? sum / seconds_ : row.sum_rate;
    case Column::sum: return sum;
    default: return total;
  }
}

std::string Table::cell(const Row& row, Column column) const {
  const double value = number(row, column);
  if (column >= Column::p50 && column <= Column::time)
    return value == 0 ? "-" : duration_text(static_cast<std::uint64_t>(value));
  if (column >= Column::sum_rate && !row.has_sum) return "-";
  if (style_.has_exact_numbers && column == Column::total) return std::to_string(row.total);
  if (style_.has_exact_numbers && column == Column::sum) return std::to_string(row.sum);
  return short_number(value);
}

std::size_t Table::width_of(Column column) const {
  return style_.has_exact_numbers && (column == Column::total || column == Column::sum) ? 12 : 6;
}

std::string Table::history(const Row& row) const {
  const auto rates = std::span(row.rates).first(kHistoryShown);
  const float highest = *std::ranges::max_element(rates);
  const auto& levels = kLevels.at(static_cast<std::size_t>(style_.letters));
  std::string text;
  for (auto rate = rates.rbegin(); rate != rates.rend(); ++rate)
    text += levels.at(*rate == 0 ? 0 : static_cast<std::size_t>(std::ceil(*rate / highest * 8)));
  return text;
}

std::string Table::heading() const {
  const bool ascends = style_.is_reversed != (sorted_by_ == Column::name);
  const std::string_view arrow =
      style_.letters == Letters::unicode ? (ascends ? "▲" : "▼") : (ascends ? "^" : "v");
  std::string text;
  for (const Column column : std::span(columns_).first(columns_.size() - 1)) {
    const bool is_marked = column == sorted_by_ && !style_.has_exact_numbers;
    text += fmt::format("{:>{}}{}", kHeadings.at(static_cast<std::size_t>(column)),
                        width_of(column), is_marked ? arrow : " ");
  }
  if (!style_.is_whole_run) text += fmt::format("{:<{}}", " HISTORY", kHistoryShown + 1);
  return fmt::format("{} {}{}", text, name_heading_, sorted_by_ == Column::name ? arrow : "");
}

std::string Table::line(const Row& row) const {
  std::string text;
  for (const Column column : std::span(columns_).first(columns_.size() - 1))
    text += fmt::format("{:>{}} ", cell(row, column), width_of(column));
  if (!style_.is_whole_run) text.append(" ").append(history(row));
  const std::string name = full_name(row);
  text.append(" ").append(name, name.size() > in_heading_ ? in_heading_ : 0);
  if (row.unfinished != 0) text += fmt::format(" ({} unfinished)", row.unfinished);
  return text;
}

std::string plain_tables(const Tables& tables, const Health& health, const Question& question,
                         bool is_whole_run) {
  std::string text = fmt::format("{} {}: {}\n", is_whole_run ? "the whole run," : "after",
                                 duration_text(tables.elapsed_ns), health_text(health));
  for (const Subject subject : {Subject::markers, Subject::spans, Subject::processes}) {
    const Table table(tables, subject, question,
                      {.is_whole_run = is_whole_run, .has_exact_numbers = true});
    const std::size_t count = table.rows().size();
    if (count == 0) continue;
    text += table.heading() + '\n';
    for (const auto* entry : std::span(table.rows()).first(std::min(count, kPlainRows)))
      text += table.line(entry->second) + '\n';
    if (count > kPlainRows) text += fmt::format("and {} more\n", count - kPlainRows);
  }
  return text + '\n';
}

}  // namespace proctap::top
