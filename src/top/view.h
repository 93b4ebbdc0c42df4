// The full-screen view of `top`: what keys do, and the lines that make up the screen. It knows
// nothing of terminals.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "top/table.h"

namespace proctap::top {

// A character, or one of these, which are beyond Unicode.
enum Key : char32_t {
  kEnter = 0x110000,
  kEscape,
  kBackspace,
  kUp,
  kDown,
  kLeft,
  kRight,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
};

enum class Look : std::uint8_t { plain, strong, heading, selected, alarm, bar };

struct Piece {
  std::string text;  // UTF-8 that is safe to print
  Look look = Look::plain;
};

// What reaches past the right edge is cut. The last piece's look goes on to the edge.
using Line = std::vector<Piece>;

struct Size {
  std::size_t columns = 0, lines = 0;
};

class View {
 public:
  View(Question question, Letters letters);

  // While the view is paused, it takes only the health.
  void show(std::shared_ptr<const Tables> tables, Health health);
  // Returns false for the key that quits.
  bool press(char32_t key);
  // Exactly `size.lines` lines.
  std::vector<Line> draw(Size size);

 private:
  enum class Page : std::uint8_t { table, row, notes };

  [[nodiscard]] const Tables& tables() const { return paused_ ? *paused_ : *latest_; }
  [[nodiscard]] Subject subject() const;
  [[nodiscard]] Table table() const { return {tables(), subject(), question_, style_}; }
  [[nodiscard]] std::size_t selected_in(const Table& table) const;

  void edit_filter(char32_t key);
  void choose_subject(std::size_t number);
  void sort_by_neighbour(bool is_next);
  void move_by(std::ptrdiff_t rows);
  void open_row();

  [[nodiscard]] Line status_line() const;
  [[nodiscard]] Line subjects_line() const;
  [[nodiscard]] Line keys_line() const;
  std::vector<Line> table_page(std::size_t height);
  [[nodiscard]] std::vector<Line> row_page(Size size) const;
  [[nodiscard]] std::vector<Line> notes_page(std::size_t width) const;

  const Question question_;
  std::shared_ptr<const Tables> latest_ = std::make_shared<Tables>();
  std::shared_ptr<const Tables> paused_;
  Health health_;

  std::optional<Subject> subject_;  // none: the first that has rows
  TableStyle style_;
  Page page_ = Page::table;
  bool edits_filter_ = false;
  std::string selected_;                        // the id of a row; empty: whichever is first
  std::size_t first_row_ = 0, first_line_ = 0;  // shown of the table, and of another page
  std::size_t height_ = 1;                      // of the page, when it was last drawn
};

}  // namespace proctap::top
