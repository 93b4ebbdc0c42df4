// The file behind --metrics-file.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "output/metrics/exposition.h"
#include "proctap/error.h"

namespace proctap::output {

// Has a thread of its own, so that the metrics are still written while the output is stuck.
class MetricsFile {
 public:
  // Fails if the file could never be written. Leaves an existing one as it is. Outputs that
  // name the same file share one object, which is safe in any thread.
  static Result<std::shared_ptr<MetricsFile>> open(const std::string& path);

  struct Shared;
  explicit MetricsFile(std::shared_ptr<Shared> shared);
  MetricsFile(const MetricsFile&) = delete;
  MetricsFile& operator=(const MetricsFile&) = delete;
  ~MetricsFile();

  // Replaces one job's part, and has the file replaced soon. Unchanged text is written only now
  // and then, to refresh its mtime. An empty text takes the job out of the file's next version.
  void publish(const std::string& job, ExpositionPart part);

  // Waits, but not long, until the latest text is in place.
  void wait_until_written();

 private:
  std::shared_ptr<Shared> shared_;  // a thread that is stuck in a write outlives this object
  ExpositionParts published_;
  std::chrono::steady_clock::time_point published_at_;
};

}  // namespace proctap::output
