// A progress bar on standard error, if that is a terminal.
#pragma once

#include <cstdint>
#include <optional>

namespace proctap::report {

class Progress {
 public:
  // Without a total, as for a pipe, it shows how much has been read.
  explicit Progress(std::optional<std::uint64_t> total_bytes);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  // Cheap enough to call for every line.
  void show(std::uint64_t bytes, std::uint64_t events) {
    if (bytes >= next_bytes_) draw(bytes, events);
  }

  // Makes way for other text, until the next show().
  void clear();

 private:
  void draw(std::uint64_t bytes, std::uint64_t events);

  std::optional<std::uint64_t> total_bytes_;
  std::uint64_t next_bytes_;
  std::uint64_t next_ns_ = 0;
  bool drawn_ = false;
};

}  // namespace proctap::report
