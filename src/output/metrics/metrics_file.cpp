#include "output/metrics/metrics_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <condition_variable>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "base/fd_path.h"
#include "base/quiet_thread.h"
#include "base/value_text.h"
#include "output/io/location.h"

namespace proctap::output {
namespace {

constexpr std::chrono::seconds kSignOfLife{15};
constexpr std::chrono::seconds kPatience{2};
constexpr mode_t kPublic = 0644;  // node_exporter runs as a user of its own

// node_exporter reads all *.prom files of a folder, and rejects a series that two of them have. So
// in a folder with another collector's file, each but proctap.prom has its own name as a label.
// Returns that name, or nothing if none is needed.
std::string collector_label(const Location& location) {
  const std::filesystem::path name(location.name);
  if (name.extension() != ".prom" || name.stem() == "proctap") return {};
  constexpr std::string_view kOurs = "# HELP proctap_";
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_of(location.directory.get()), error), end;
       entry != end; entry.increment(error)) {
    const std::filesystem::path& other = entry->path();
    if (other.extension() != ".prom" || other.filename() == name) continue;
    const Fd file(::open(other.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
    std::string start(kOurs.size(), '\0');
    if (file && ::pread(file.get(), start.data(), start.size(), 0) > 0 && start == kOurs) {
      return valid_utf8(name.stem().native());
    }
  }
  return {};
}

// The next version of the file, under a name that a collector of *.prom does not read.
class Draft {
 public:
  explicit Draft(const Location& location) : location_(location) { remove(); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!placed_) remove();
  }

  Result<> write(std::string_view text) {
    const Fd file(::openat(location_.directory.get(), name_.c_str(),
                           O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kPublic));
    if (!file || ::fchmod(file.get(), kPublic) != 0) return failure();
    while (!text.empty()) {
      const ssize_t written = ::write(file.get(), text.data(), text.size());
      if (written < 0) return failure();
      text.remove_prefix(static_cast<std::size_t>(written));
    }
    return {};
  }

  Result<> replace_with(std::string_view text) {
    PROCTAP_TRY(write(text));
    placed_ = location_.rename(kSuffix, "");
    if (!placed_) return failure();
    return {};
  }

 private:
  static constexpr const char* kSuffix = ".tmp";

  void remove() { ::unlinkat(location_.directory.get(), name_.c_str(), 0); }

  [[nodiscard]] Error failure() const {
    const int code = errno;
    return system_error("cannot write " + location_.path, code,
                        "--metrics-file needs a directory that proctap may write, with room in it");
  }

  const Location& location_;
  std::string name_ = location_.name + kSuffix;
  bool placed_ = false;
};

}  // namespace

struct MetricsFile::Shared {
  explicit Shared(Location place) : location(std::move(place)) {}

  void run() {
    std::string label;  // once it has one, its series keep it
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [&] { return pending || stop; });
      if (!pending) return;
      const ExpositionParts parts = *std::exchange(pending, std::nullopt);
      const bool warned = failed;
      writing = true;
      lock.unlock();
      if (label.empty()) label = collector_label(location);
      const Result<> replaced = Draft(location).replace_with(joined_exposition(parts, label));
      if (!replaced && !warned) print_warning(replaced.error());
      lock.lock();
      failed = !replaced;
      writing = false;
      changed.notify_all();
    }
  }

  const Location location;
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<ExpositionParts> pending;
  bool writing = false, failed = false, stop = false;
};

Result<std::shared_ptr<MetricsFile>> MetricsFile::open(const std::string& path) {
  auto location = Location::of(path);
  PROCTAP_TRY(location);
  if (const auto found = location->status(); found && !S_ISREG(found->st_mode)) {
    return Error{"will not replace " + path + ": it is no regular file",
                 "give --metrics-file the name of a file, such as proctap.prom"};
  }
  FileStatus folder{};
  ::fstat(location->directory.get(), &folder);
  static std::mutex mutex;
  static std::map<std::tuple<dev_t, ino_t, std::string>, std::weak_ptr<MetricsFile>> all;
  const std::lock_guard guard(mutex);
  std::erase_if(all, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<MetricsFile>& known = all[{folder.st_dev, folder.st_ino, location->name}];
  if (auto file = known.lock()) return file;
  PROCTAP_TRY(Draft(*location).write({}));
  auto file = std::make_shared<MetricsFile>(std::make_shared<Shared>(std::move(*location)));
  known = file;
  return file;
}

MetricsFile::MetricsFile(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {
  quiet_thread("proctap-metrics", [state = shared_] { state->run(); }).detach();
}

MetricsFile::~MetricsFile() {
  const std::lock_guard guard(shared_->mutex);
  shared_->stop = true;
  shared_->changed.notify_all();
}

void MetricsFile::publish(const std::string& job, ExpositionPart part) {
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard guard(shared_->mutex);
  if (part.text.empty()) {
    published_.erase(job);
    published_at_ = {};
    return;
  }
  if (part == published_[job] && now - published_at_ < kSignOfLife && !shared_->failed) return;
  published_[job] = std::move(part);
  published_at_ = now;
  shared_->pending = published_;
  shared_->changed.notify_all();
}

void MetricsFile::wait_until_written() {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait_for(lock, kPatience,
                            [&] { return !shared_->pending && !shared_->writing; });
}

}  // namespace proctap::output
