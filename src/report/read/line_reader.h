// Splitting a file or a pipe into lines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "proctap/error.h"
#include "report/read/unpacker.h"

namespace proctap::report {

inline constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20U;

struct TextLine {
  enum class Kind : std::uint8_t { text, too_long, end };
  Kind kind = Kind::end;
  std::string_view text{};  // valid until the next line is read
  std::uint64_t number = 0;
};

// Passes over blank lines, byte order marks, carriage returns, and the NULs that a crash or a
// truncation under a writer leaves around a line. Of compressed input it gives no line that damage
// has cut in two.
class LineReader {
 public:
  // The file's `name` tells zstd whose first bytes are damaged from what is no recording.
  explicit LineReader(int fd, std::string_view name = {}) : source_(fd, name.ends_with(".zst")) {}

  // Fails for what is plainly no recording: xz, bzip2, UTF-16, OTLP, lines that end in a carriage
  // return alone, or one JSON array.
  Result<TextLine> next();

  // Whether the end of a line has been read ahead, so that next() is not likely to wait.
  [[nodiscard]] bool has_line() const { return buffer_.find('\n', searched_) != std::string::npos; }

  // For a line that makes no sense: whether it is of a damaged frame, whose rest is then passed
  // over. After false, reading cannot go on.
  bool skip_if_damaged();

  // Whether next() has passed over damage since this was last asked.
  bool take_hole() { return std::exchange(has_hole_, false); }

  [[nodiscard]] bool is_plain() const { return source_.is_plain(); }
  [[nodiscard]] Damage damage() const { return source_.damage(); }
  [[nodiscard]] std::uint64_t bytes_read() const { return source_.bytes_read(); }

 private:
  Result<> fill();

  Unpacker source_;
  std::string buffer_;
  std::size_t start_ = 0;     // of the next line
  std::size_t searched_ = 0;  // no newline lies between `start_` and this
  std::uint64_t number_ = 0;
  bool has_begun_ = false;
  bool ended_ = false;
  bool has_hole_ = false;
  bool skipping_ = false;  // the rest of a line that was too long, or whose start is missing
};

}  // namespace proctap::report
