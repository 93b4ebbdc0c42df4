// From settings to open files.
#pragma once

#include <memory>

#include "output/format/formatter.h"
#include "output/io/destination.h"
#include "output/metrics/metrics_file.h"
#include "output/output.h"

namespace proctap::output {

struct Setup {
  // Shares with `previous`, if there is one, the files that have not changed. Only a first setup
  // may truncate.
  static Result<Setup> open(const Settings& settings, const Setup* previous);

  // Call it only on a setup that will be used: a truncation is reported once, and older files that
  // an earlier run left plain are compressed.
  void begin() {
    extent = destination->measure();
    if (settings.rotate_compress) destination->compress_older(settings.rotate_keep);
  }

  [[nodiscard]] std::unique_ptr<Formatter> formatter() const;

  Settings settings;
  std::shared_ptr<Destination> destination;
  std::shared_ptr<MetricsFile> metrics_file;  // null if there is none
  Destination::Extent extent;                 // of the destination, at begin()
};

}  // namespace proctap::output
