// The sink behind --output, --format, --rotate-* and --metrics-file.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "output/labels.h"
#include "proctap/sink.h"

namespace proctap::output {

enum class Format : std::uint8_t { json, text, bare, otlp };

struct Settings {
  std::string path{};  // empty: standard output
  bool append = false;
  Format format = Format::json;
  std::optional<std::uint64_t> rotate_size{};
  std::optional<std::chrono::nanoseconds> rotate_interval{};
  std::uint32_t rotate_keep = 5;
  bool rotate_compress = false;
  std::string metrics_file{};
  std::uint32_t metrics_keys = 0;
  std::vector<Label> labels{};
  std::string host{};  // empty: the one that the tracer gives

  bool operator==(const Settings&) const = default;
};

// For Error::within.
inline std::string job_context(const std::string& job) { return "job '" + job + "'"; }

// Finds the mistakes that show without opening anything.
Result<> validate(const Settings& settings);

// Never blocks its caller on the reader or the disk. warn() prints on standard error.
// congested() and closed() are safe in any thread.
class Output : public Sink {
 public:
  static Result<std::unique_ptr<Output>> open(const Settings& settings);

  // Metrics, and what a new file repeats, are kept apart for each Event::job.
  void status(const Status& status) final { job_status({}, status); }
  virtual void job_status(const std::string& job, const Status& status) = 0;
  // A new file no longer repeats its targets. Its last metrics stay until it is forgotten.
  virtual void end_job(const std::string& job) = 0;
  virtual void forget_job(const std::string& job) = 0;

  // Opens the output anew, perhaps elsewhere; after an error the old one goes on. Safe in any
  // thread.
  Result<> reopen(const Settings& settings) {
    return reopen_if(settings, [] { return Result<>(); });
  }

  // The same, but `agree` is called once the new files are open, and its error calls the move off.
  virtual Result<> reopen_if(const Settings& settings, const std::function<Result<>()>& agree) = 0;

  // From the next reopening on, new files repeat none of the command lines seen until then. Safe
  // in any thread, and in `agree`.
  virtual void forget_command_lines() = 0;

  // Makes a `warning` event of a message that the tracer knows nothing of. Safe in any thread.
  virtual void add_warning(const Error& warning) = 0;

  // The `summary` waits for this call, or for finish(), so that what goes wrong at the end of a run
  // can still come before it. Call it in the tracer's thread, once the tracer has returned.
  virtual void end_run() = 0;

  // Writes what is still buffered. Fails if `patience` passes without progress; none waits until
  // hurry() is called. A reader that has gone away is no error.
  virtual Result<> finish(std::optional<std::chrono::nanoseconds> patience) = 0;

  // Limits a present or later finish() to `patience`. Safe in any thread.
  virtual void hurry(std::chrono::nanoseconds patience) = 0;
};

}  // namespace proctap::output
