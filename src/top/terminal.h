// The terminal on standard input and output, through ncurses. Only one thread may use it.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/handle.h"
#include "proctap/error.h"
#include "top/view.h"

namespace proctap::top {

// Whether both are a terminal, and one that can move its cursor.
bool has_terminal();

// Call it before any thread is started: it blocks the signals that a Terminal reads.
Letters prepare_for_terminal();

// While it exists the terminal shows a screen of its own. It is put back as it was by the
// destructor, for Ctrl-Z, and by any signal that ends the process and can be caught.
class Terminal {
 public:
  static Result<std::unique_ptr<Terminal>> open();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  [[nodiscard]] static Size size();
  static void draw(std::span<const Line> lines);

  // Waits for a key, for a change of size, or until `other` can be read. False: it has hung up.
  bool wait(int other);
  // The next key that is waiting.
  static std::optional<char32_t> take_key();

 private:
  Terminal() = default;

  Fd signals_;
};

}  // namespace proctap::top
