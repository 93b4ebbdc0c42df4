// Where lines end up: a file, a pipe, a socket or a device.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "output/io/location.h"
#include "output/io/rotated_files.h"
#include "proctap/error.h"

namespace proctap::output {

// The outcome of one attempt to write.
struct Written {
  std::size_t size = 0;
  int error = 0;  // an errno; EAGAIN: poll descriptor(); EPIPE: the reader has gone for good
};

// Only the writer thread calls write(), rotate() and abandon(), and descriptor() unless it is a
// terminal.
class Destination {
 public:
  // An empty path is standard output. With `append`, a FIFO outlives its readers.
  static Result<std::shared_ptr<Destination>> open(const std::string& path, bool append);

  explicit Destination(std::string name) : name_(std::move(name)) {}
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  [[nodiscard]] const std::string& name() const { return name_; }

  // Writes a start of `lines`. Waits for a reader only where the kernel leaves no other way.
  virtual Written write(std::string_view lines) = 0;

  // What to poll for room and for a reader that leaves; -1 if there is nothing.
  [[nodiscard]] virtual int descriptor() const { return -1; }
  [[nodiscard]] virtual bool is_terminal() const { return false; }
  // Whether it is the terminal that standard error goes to.
  [[nodiscard]] bool shows_standard_error() const;
  // True if a reader that leaves may be followed by another.
  [[nodiscard]] virtual bool outlives_readers() const { return false; }
  [[nodiscard]] virtual bool can_rotate() const { return false; }

  // Whether opening `path` would lead here.
  [[nodiscard]] virtual bool is_at(const std::string& path) const = 0;

  // Goes on in a new file. After an error the old one goes on.
  virtual Result<> rotate(Retention /*retention*/) { return {}; }

  // Begins to compress those of the `keep` newest older files that are still plain.
  virtual void compress_older(std::uint32_t /*keep*/) {}
  // False if some are still plain after `patience`.
  virtual bool wait_for_compression(std::chrono::nanoseconds /*patience*/) { return true; }

  // Takes back the `torn` bytes of a last line that will not be finished, if that can be done.
  virtual void abandon(std::size_t /*torn*/) {}

  struct Extent {
    std::uint64_t size = 0;
    bool shrunk = false;  // someone else has truncated it since the last call
  };
  virtual Extent measure() { return {}; }

 private:
  std::string name_;
};

// A regular file: private, locked, and reached through no link.
Result<std::shared_ptr<Destination>> open_log_file(Location location, bool append);

// Refuses what someone else may have put at `location` to catch or to redirect the output.
Result<> check_not_planted(const Location& location, const FileStatus& found);

}  // namespace proctap::output
