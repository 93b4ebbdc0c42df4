#include "top/view.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cuchar>
#include <cwchar>

#include "base/diagnostics.h"
#include "base/duration_text.h"
#include "base/histogram.h"
#include "base/utf8.h"

namespace proctap::top {
namespace {

constexpr std::size_t kLongestFilter = 128;
constexpr std::ptrdiff_t kAllTheWay = INT_MAX;
constexpr std::size_t kBarIndent = 22;

std::vector<Line> wrapped(std::string_view text, std::size_t width, Look look) {
  std::vector<Line> lines;
  for (std::size_t used = width; !text.empty();) {
    const Utf8Step step = next_utf8(text);
    const int cells = ::wcwidth(static_cast<wchar_t>(step.code));
    const auto size = static_cast<std::size_t>(cells < 0 ? 1 : cells);
    if (lines.empty() || used + size > width) {
      lines.push_back({{"", look}});
      used = 0;
    }
    used += size;
    lines.back().back().text += text.substr(0, step.size);
    text.remove_prefix(step.size);
  }
  return lines;
}

Line bar_line(std::string_view label, double value, double highest, Size size, Letters letters) {
  const auto room = static_cast<double>(std::max(size.columns, kBarIndent + 2) - kBarIndent - 1);
  std::string bar;
  for (auto cells = value == 0 ? 0 : std::max(1L, std::lround(value / highest * room)); cells > 0;
       --cells) {
    bar += letters == Letters::unicode ? "▇" : "#";
  }
  return {{fmt::format("{:>12} {:>7}  ", label, short_number(value))}, {bar, Look::bar}};
}

// A bar for each doubling, or for more than one if they would not fit.
std::vector<Line> duration_bars(std::span<const Bucket> buckets, Size size, Letters letters) {
  const std::size_t first = doubling_of(buckets.front());
  const std::size_t doublings = doubling_of(buckets.back()) - first + 1;
  const std::size_t step = (doublings + size.lines - 1) / size.lines;
  std::vector<double> counts((doublings + step - 1) / step);
  for (const Bucket& bucket : buckets)
    counts[(doubling_of(bucket) - first) / step] += static_cast<double>(bucket.count);
  std::vector<Line> lines;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const std::size_t power = std::min(first + (i + 1) * step - 1, kLastDoubling);
    lines.push_back(bar_line(fmt::format("<= {:>7}", duration_text(std::uint64_t{1} << power)),
                             counts[i], *std::ranges::max_element(counts), size, letters));
  }
  return lines;
}

std::vector<Line> rate_bars(std::span<const float> rates, std::uint64_t interval_ns, Size size,
                            Letters letters) {
  std::vector<Line> lines;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    lines.push_back(bar_line(i == 0 ? "now" : duration_text(i * interval_ns) + " ago", rates[i],
                             *std::ranges::max_element(rates), size, letters));
  }
  return lines;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

View::View(Question question, Letters letters)
    : question_(std::move(question)), style_{.letters = letters} {}

void View::show(std::shared_ptr<const Tables> tables, Health health) {
  latest_ = std::move(tables);
  health_ = std::move(health);
}

Subject View::subject() const {
  return subject_.value_or(tables().of(Subject::spans).empty() ? Subject::markers : Subject::spans);
}

std::size_t View::selected_in(const Table& table) const {
  const auto& rows = table.rows();
  const auto found =
      std::ranges::find_if(rows, [&](const auto* row) { return row->first == selected_; });
  return found == rows.end() ? 0 : found - rows.begin();
}

bool View::press(char32_t key) {
  if (edits_filter_) {
    edit_filter(key);
    return true;
  }
  const auto page = static_cast<std::ptrdiff_t>(height_);
  switch (key) {
    case 'q': return false;
    case '1':
    case '2':
    case '3': choose_subject(key - '1'); break;
    case '\t': choose_subject(static_cast<std::size_t>(subject()) + 1); break;
    case 's':
    case '>':
    case kRight: sort_by_neighbour(true); break;
    case '<':
    case kLeft: sort_by_neighbour(false); break;
    case 'r': style_.is_reversed = !style_.is_reversed; break;
    case 'p':
    case ' ': paused_ = paused_ ? nullptr : latest_; break;
    case 'k':
    case kUp: move_by(-1); break;
    case 'j':
    case kDown: move_by(1); break;
    case kPageUp: move_by(-page); break;
    case kPageDown: move_by(page); break;
    case kHome: move_by(-kAllTheWay); break;
    case kEnd: move_by(kAllTheWay); break;
    case kEnter: open_row(); break;
    case '/':
      page_ = Page::table;
      edits_filter_ = true;
      break;
    case 'w':
      page_ = page_ == Page::notes ? Page::table : Page::notes;
      first_line_ = 0;
      break;
    case kEscape:
      if (std::exchange(page_, Page::table) != Page::table) break;
      style_.filter.clear();
      selected_.clear();
      break;
    default: break;
  }
  return true;
}

void View::edit_filter(char32_t key) {
  std::string& filter = style_.filter;
  if (key == kEnter || key == kEscape) edits_filter_ = false;
  if (key == kEscape) filter.clear();
  if (key == kBackspace && !filter.empty()) {
    while (filter.size() > 1 && (filter.back() & 0xC0) == 0x80) filter.pop_back();
    filter.pop_back();
  }
  if (key < ' ' || key >= kEnter || filter.size() >= kLongestFilter) return;
  std::array<char, MB_LEN_MAX> bytes{};
  std::mbstate_t state{};
  if (const std::size_t size = std::c32rtomb(bytes.data(), key, &state); size <= bytes.size())
    filter.append(bytes.data(), size);
}

void View::choose_subject(std::size_t number) {
  subject_ = static_cast<Subject>(number % kSubjectNames.size());
  page_ = Page::table;
  selected_.clear();
}

void View::sort_by_neighbour(bool is_next) {
  const Table now = table();
  const std::vector<Column>& columns = now.columns();
  const std::size_t at = std::ranges::find(columns, now.sorted_by()) - columns.begin();
  style_.sorted_by = columns[(at + (is_next ? 1 : columns.size() - 1)) % columns.size()];
  style_.is_reversed = false;
  if (page_ == Page::table) selected_.clear();
}

// A row that the user has moved to stays selected wherever it goes.
void View::move_by(std::ptrdiff_t rows) {
  const auto moved = [rows](std::size_t from) {
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(from + rows, 0));
  };
  if (page_ != Page::table) {
    first_line_ = moved(first_line_);
  } else if (const Table now = table(); !now.rows().empty()) {
    const std::size_t to = std::min(moved(selected_in(now)), now.rows().size() - 1);
    selected_ = to == 0 ? "" : now.rows()[to]->first;
  }
}

void View::open_row() {
  const Table now = table();
  if (std::exchange(page_, Page::table) != Page::table || now.rows().empty()) return;
  subject_ = subject();
  selected_ = now.rows()[selected_in(now)]->first;
  page_ = Page::row;
  first_line_ = 0;
}

// The losses come first, so that no window is too narrow for them.
Line View::status_line() const {
  return {{health_text(health_), health_.lost + health_.gaps != 0 ? Look::alarm : Look::strong},
          {fmt::format("   {}, {}, every {}, for {}", counted(health_.targets, "target"),
                       counted(health_.armed_sites, "site"), duration_text(question_.interval_ns),
                       duration_text(tables().elapsed_ns))}};
}

Line View::subjects_line() const {
  Line line;
  for (std::size_t i = 0; i < kSubjectNames.size(); ++i) {
    line.push_back({fmt::format(" {} {} ({}) ", i + 1, kSubjectNames[i], tables().rows[i].size()),
                    static_cast<Subject>(i) == subject() ? Look::selected : Look::plain});
  }
  if (paused_) line.push_back({"  PAUSED", Look::alarm});
  if (!question_.sum.empty()) line.push_back({fmt::format("  SUM: {}", question_.sum)});
  if (!style_.filter.empty() && !edits_filter_)
    line.push_back({fmt::format("  /{}", printable(style_.filter)), Look::strong});
  line.push_back({});
  return line;
}

Line View::keys_line() const {
  if (edits_filter_) {
    return {{fmt::format("/{}_", printable(style_.filter)), Look::strong},
            {"   Enter keeps the filter, Esc drops it"}};
  }
  using Keys = std::vector<std::pair<const char*, const char*>>;
  const Keys keys =
      page_ == Page::table
          ? Keys{{"Tab", "table"}, {"s", "sort"},     {"/", "filter"}, {"Enter", "histogram"},
                 {"p", "pause"},   {"w", "warnings"}, {"q", "quit"}}
          : Keys{{"Esc", "back"}, {"Up Down", "scroll"}, {"p", "pause"}, {"q", "quit"}};
  Line line;
  for (const auto& [key, effect] : keys) {
    line.push_back({key, Look::strong});
    line.push_back({fmt::format(" {}  ", effect)});
  }
  return line;
}

std::vector<Line> View::table_page(std::size_t height) {
  const Table now = table();
  std::vector<Line> lines{{{now.heading(), Look::heading}}};
  const std::size_t count = now.rows().size();
  if (count == 0) {
    const bool has_markers = !tables().of(Subject::markers).empty();
    lines.push_back({{!tables().of(subject()).empty() ? "No row matches the filter."
                      : subject() == Subject::spans && has_markers
                          ? "No spans. --spans makes them of pairs of markers."
                      : health_.armed_sites == 0 && tables().intervals != 0 ? question_.advice
                                                                            : "No hits yet."}});
  }
  const std::size_t room = std::max<std::size_t>(height, 2) - 1;
  const std::size_t selected = selected_in(now);
  first_row_ = std::min(first_row_, std::max(count, room) - room);
  first_row_ = std::clamp(first_row_, std::max(selected + 1, room) - room, selected);
  for (std::size_t i = first_row_; i < std::min(count, first_row_ + room); ++i)
    lines.push_back(
        {{now.line(now.rows()[i]->second), i == selected ? Look::selected : Look::plain}});
  return lines;
}

std::vector<Line> View::row_page(Size size) const {
  const auto found = tables().of(subject()).find(selected_);
  if (found == tables().of(subject()).end()) return {{{"This row is now part of (other)."}}};
  const Row& row = found->second;
  std::vector<Line> lines = wrapped(full_name(row), size.columns, Look::strong);
  std::string totals = fmt::format("total {}", row.total);
  if (row.has_sum) totals += fmt::format("  sum {}", row.sum);
  if (!row.buckets.empty()) {
    totals += fmt::format("  time {}  p50 {}  p99 {}", duration_text(row.time_ns),
                          duration_text(percentile(row.buckets, 50)),
                          duration_text(percentile(row.buckets, 99)));
  }
  if (row.unfinished != 0) totals += fmt::format("  unfinished {}", row.unfinished);
  lines.push_back({{totals}});
  lines.push_back(
      {{row.buckets.empty() ? "    INTERVAL    RATE" : "    DURATION   COUNT  in the whole run",
        Look::heading}});

  constexpr std::size_t kFewestBars = 8;
  size.lines = std::max(size.lines, lines.size() + kFewestBars) - lines.size();
  const auto intervals = std::min<std::size_t>({tables().intervals, size.lines, kHistory});
  std::ranges::move(row.buckets.empty() ? rate_bars(std::span(row.rates).first(intervals),
                                                    question_.interval_ns, size, style_.letters)
                                        : duration_bars(row.buckets, size, style_.letters),
                    std::back_inserter(lines));
  return lines;
}

std::vector<Line> View::notes_page(std::size_t width) const {
  std::vector<Line> lines{{{"WARNINGS, GAPS AND LOSSES, the latest first", Look::heading}}};
  for (const std::string& note : health_.notes)
    std::ranges::move(wrapped(note, width, Look::plain), std::back_inserter(lines));
  if (health_.notes.empty()) lines.push_back({{"None."}});
  return lines;
}

std::vector<Line> View::draw(Size size) {
  std::vector<Line> lines{status_line(), subjects_line()};
  std::vector<Line> foot;
  if (!health_.notes.empty() && page_ != Page::notes) foot.push_back({{health_.notes.front()}});
  foot.push_back(keys_line());
  const std::size_t frame = lines.size() + foot.size();
  height_ = std::max(size.lines, frame + 1) - frame;

  std::vector<Line> page;
  if (page_ == Page::table) {
    page = table_page(height_);
  } else {
    page = page_ == Page::row ? row_page({size.columns, height_}) : notes_page(size.columns);
    first_line_ = std::min(first_line_, std::max(page.size(), height_) - height_);
    page.erase(page.begin(), page.begin() + static_cast<std::ptrdiff_t>(first_line_));
  }
  page.resize(height_);
  std::ranges::move(page, std::back_inserter(lines));
  std::ranges::move(foot, std::back_inserter(lines));
  lines.resize(size.lines);
  return lines;
}

}  // namespace proctap::top
