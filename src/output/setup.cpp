#include "output/setup.h"

#include <fmt/core.h>

#include "base/errors.h"

namespace proctap::output {
namespace {

constexpr std::uint64_t kSmallestFile = 1024;
constexpr std::chrono::milliseconds kShortestInterval{100};
constexpr std::uint32_t kMostKept = 10'000;
constexpr std::uint32_t kMostMetricsKeys = 10'000;

bool rotates(const Settings& settings) { return settings.rotate_size || settings.rotate_interval; }

Error cannot_rotate(const std::string& name) {
  return usage_error("cannot rotate " + name,
                     "--rotate-size and --rotate-interval need a regular file as --output");
}

Error one_file_twice() {
  return usage_error("--metrics-file and --output name the same file", "give each its own");
}

bool name_one_file(const std::string& path, const std::string& other_path) {
  const auto one = Location::of(path);
  const auto other = Location::of(other_path);
  FileStatus folder{};
  FileStatus other_folder{};
  return !path.empty() && one && other && one->name == other->name &&
         ::fstat(one->directory.get(), &folder) == 0 &&
         ::fstat(other->directory.get(), &other_folder) == 0 && same_file(folder, other_folder);
}

}  // namespace

Result<> validate(const Settings& settings) {
  if (rotates(settings) && settings.path.empty()) return cannot_rotate("standard output");
  if (settings.rotate_compress && !rotates(settings)) {
    return usage_error("--rotate-compress needs files to be rotated",
                       "add --rotate-size or --rotate-interval");
  }
  if (settings.rotate_size && *settings.rotate_size < kSmallestFile) {
    return usage_error(fmt::format("--rotate-size of {} bytes is too small", *settings.rotate_size),
                       "give at least 1K; a usual size is 100M");
  }
  if (settings.rotate_interval && *settings.rotate_interval < kShortestInterval) {
    return usage_error("--rotate-interval is too short",
                       "give at least 100ms; a usual interval is 24h");
  }
  if (settings.rotate_keep > kMostKept) {
    return usage_error(fmt::format("--rotate-keep {} is too many", settings.rotate_keep),
                       fmt::format("keep at most {} files, and make them larger", kMostKept));
  }
  if (settings.metrics_keys != 0 && settings.metrics_file.empty()) {
    return usage_error("--metrics-keys needs --metrics-file",
                       "add that, or leave --metrics-keys out");
  }
  if (settings.metrics_keys > kMostMetricsKeys) {
    return usage_error(fmt::format("--metrics-keys {} is too many", settings.metrics_keys),
                       fmt::format("give at most {}; each is a time series", kMostMetricsKeys));
  }
  if (!settings.path.empty() && settings.metrics_file == settings.path) return one_file_twice();
  return {};
}

Result<Setup> Setup::open(const Settings& settings, const Setup* previous) {
  PROCTAP_TRY(validate(settings));
  if (name_one_file(settings.path, settings.metrics_file)) return one_file_twice();
  Setup setup{settings};
  // The metrics file comes first: a mistake in it must not cost the old output its content.
  if (previous != nullptr && previous->settings.metrics_file == settings.metrics_file) {
    setup.metrics_file = previous->metrics_file;
  } else if (!settings.metrics_file.empty()) {
    auto file = MetricsFile::open(settings.metrics_file);
    PROCTAP_TRY(file);
    setup.metrics_file = std::move(*file);
  }
  if (previous != nullptr && previous->destination->is_at(settings.path)) {
    setup.destination = previous->destination;
  } else {
    auto destination = Destination::open(settings.path, settings.append || previous != nullptr);
    PROCTAP_TRY(destination);
    setup.destination = std::move(*destination);
  }
  const Destination& opened = *setup.destination;
  if (rotates(settings) && !opened.can_rotate()) return cannot_rotate(opened.name());
  return setup;
}

std::unique_ptr<Formatter> Setup::formatter() const {
  return formatter_for(settings.format, destination->is_terminal());
}

}  // namespace proctap::output
