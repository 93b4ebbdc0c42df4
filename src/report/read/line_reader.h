// Splitting a file or a pipe into lines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "proctap/error.h"

namespace proctap::report {

inline constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20U;

struct TextLine {
  enum class Kind : std::uint8_t { text, too_long, end };
  Kind kind = Kind::end;
  std::string_view text{};  // valid until the next line is read
  std::uint64_t number = 0;
};

// Passes over blank lines, byte order marks, carriage returns, and the NULs that a crash or a
// truncation under a writer leaves around a line.
class LineReader {
 public:
  explicit LineReader(int fd) : fd_(fd) {}

  // Fails for what is plainly no recording: compressed data, UTF-16, lines that end in a carriage
  // return alone, or one JSON array.
  Result<TextLine> next();

  // Whether the end of a line has been read ahead, so that next() is not likely to wait.
  [[nodiscard]] bool has_line() const { return buffer_.find('\n', searched_) != std::string::npos; }

  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  Result<> fill();

  int fd_;
  std::string buffer_;
  std::size_t start_ = 0;     // of the next line
  std::size_t searched_ = 0;  // no newline lies between `start_` and this
  std::uint64_t number_ = 0;
  std::uint64_t bytes_read_ = 0;
  bool ended_ = false;
  bool skipping_ = false;  // the rest of a line that was too long
};

}  // namespace proctap::report
