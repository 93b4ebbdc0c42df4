#include "output/io/compressor.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <zstd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <optional>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "base/quiet_thread.h"
#include "output/io/destination.h"
#include "output/io/rotated_files.h"

namespace proctap::output {

struct Compressor::Work {
  explicit Work(std::shared_ptr<const Location> where) : location(std::move(where)) {}

  const std::shared_ptr<const Location> location;
  std::atomic<bool> stop{false};

  std::mutex mutex;
  std::condition_variable changed;
  std::optional<std::uint32_t> asked;  // how many files to look at
  bool is_busy = false;
  bool has_ended = false;
};

namespace {

// Each frame has whole lines and a checksum, so damage to a file costs only the frames that it
// hits.
constexpr std::size_t kFrameBytes = std::size_t{1} << 20U;
// On events, the higher levels are slower and gain nothing.
constexpr int kCompressionLevel = 1;
constexpr std::chrono::milliseconds kCompressorStopPatience{250};

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

// The compression of one file, which had the age `age` when it was opened.
class Replacement {
 public:
  Replacement(Compressor::Work& work, std::uint32_t age)
      : location_(*work.location),
        directory_(location_.directory.get()),
        stop_(work.stop),
        age_(age),
        hidden_name_(fmt::format(".{}.zst.tmp", location_.name)) {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    const std::lock_guard guard(rotated_names_mutex());
    if (has_hidden_name()) ::unlinkat(directory_, hidden_name_.c_str(), 0);
  }

  // What is not a plain file of this log's is left alone.
  Result<> run() {
    plain_ = Fd(::openat(directory_, (location_.name + plain_suffix(age_)).c_str(),
                         O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!plain_) return errno == ENOENT || errno == ELOOP ? Result<>() : failure();
    if (::fstat(plain_.get(), &plain_status_) != 0) return failure();
    if (!S_ISREG(plain_status_.st_mode) || !check_not_planted(location_, plain_status_)) return {};
    if (is_being_written()) return {};
    PROCTAP_TRY(create_hidden());
    const Result<bool> is_whole = write_frames();
    PROCTAP_TRY(is_whole);
    if (!*is_whole) return {};
    const std::array times{plain_status_.st_atim, plain_status_.st_mtim};
    ::futimens(packed_.get(), times.data());
    if (::fsync(packed_.get()) != 0) return failure();
    return take_its_place();
  }

 private:
  [[nodiscard]] Error failure(int code = errno) const {
    return system_error(fmt::format("cannot compress {}.{}", location_.path, age_), code);
  }

  // A log that has been moved, or whose rotation could not open the next file, goes on under an
  // older name. Its writer holds the lock until it has another file.
  [[nodiscard]] bool is_being_written() const {
    return ::flock(plain_.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  }

  Result<> create_hidden() {
    const std::lock_guard guard(rotated_names_mutex());
    ::unlinkat(directory_, hidden_name_.c_str(), 0);  // a crash may have left one
    packed_ = Fd(
        ::openat(directory_, hidden_name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    return packed_ && ::fstat(packed_.get(), &packed_status_) == 0 ? Result<>() : failure();
  }

  [[nodiscard]] bool has_hidden_name() const {
    FileStatus found{};
    return packed_ &&
           ::fstatat(directory_, hidden_name_.c_str(), &found, AT_SYMLINK_NOFOLLOW) == 0 &&
           same_file(found, packed_status_);
  }

  [[nodiscard]] bool is_still_wanted() const {
    FileStatus now{};
    return !stop_ && ::fstat(plain_.get(), &now) == 0 && now.st_nlink > 0;
  }

  // False if it gave up. The memory is mapped, so that it returns to the kernel afterwards.
  Result<bool> write_frames() {
    const std::size_t packed_room = ZSTD_compressBound(kFrameBytes);
    const MemoryMap memory = map_memory(-1, kFrameBytes + packed_room, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS);
    const Owned<ZSTD_CCtx, ZSTD_freeCCtx> context(ZSTD_createCCtx());
    if (!memory || !context) return failure(ENOMEM);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kCompressionLevel);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    char* const text = reinterpret_cast<char*>(memory.get());
    char* const packed = text + kFrameBytes;
    for (off_t done = 0; is_still_wanted();) {
      const ssize_t got = ::pread(plain_.get(), text, kFrameBytes, done);
      if (got < 0) return failure();
      if (got == 0 && done > 0) return true;
      std::string_view lines(text, static_cast<std::size_t>(got));
      if (const std::size_t last = lines.rfind('\n'); last != std::string_view::npos) {
        lines = lines.substr(0, last + 1);
      }
      const std::size_t size =
          ZSTD_compress2(context.get(), packed, packed_room, lines.data(), lines.size());
      if (ZSTD_isError(size) != 0) return failure(ENOMEM);
      if (!write_all(packed_.get(), {packed, size})) return failure();
      if (got == 0) return true;  // an empty file needs a frame too
      done += static_cast<off_t>(lines.size());
    }
    return false;
  }

  // Rotations only make a file older, and leave no hole in the names that they move.
  bool find_present_age() {
    for (;; ++age_) {
      const std::optional<FileStatus> plain = location_.status(plain_suffix(age_));
      if (plain && same_file(*plain, plain_status_)) return true;
      if (!plain && !location_.status(compressed_suffix(age_))) return false;
    }
  }

  // Both files are still open, so freeing their blocks does not hold up a rotation.
  Result<> take_its_place() {
    std::unique_lock lock(rotated_names_mutex());
    if (!has_hidden_name() || !find_present_age()) return {};
    const std::string name = location_.name + compressed_suffix(age_);
    if (::renameat(directory_, hidden_name_.c_str(), directory_, name.c_str()) != 0) {
      return failure();
    }
    lock.unlock();
    // Some file systems cannot sync a directory, and a user may not be allowed to read it.
    const Fd folder(::openat(directory_, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder && ::fsync(folder.get()) != 0 && errno != EINVAL) return failure();
    lock.lock();
    if (!find_present_age()) return {};
    const std::optional<FileStatus> beside = location_.status(compressed_suffix(age_));
    if (!beside || !same_file(*beside, packed_status_)) return {};
    const std::string plain = location_.name + plain_suffix(age_);
    return ::unlinkat(directory_, plain.c_str(), 0) == 0 ? Result<>() : failure();
  }

  const Location& location_;
  int directory_;
  const std::atomic<bool>& stop_;
  std::uint32_t age_;
  std::string hidden_name_;
  Fd plain_, packed_;
  FileStatus plain_status_{}, packed_status_{};
};

// The newest come first, since the oldest may be gone before they are done. A file that a rotation
// moves past the search is found by the next one, which that rotation asks for.
Result<> compress_all(Compressor::Work& work, std::uint32_t keep) {
  Result<> first_failure;
  for (std::uint32_t age = 1; age <= keep && !work.stop; ++age) {
    const Result<> done = Replacement(work, age).run();
    if (first_failure) first_failure = done;
    const std::lock_guard guard(work.mutex);
    if (work.asked) break;
  }
  return first_failure;
}

void compress_when_asked(Compressor::Work& work) {
  // The tracer's raised priority is for events.
  if (::getpriority(PRIO_PROCESS, 0) < 0) ::setpriority(PRIO_PROCESS, 0, 0);
  bool fails = false;
  std::unique_lock lock(work.mutex);
  for (;;) {
    work.changed.wait(lock, [&] { return work.asked || work.stop; });
    if (work.stop) break;
    const std::uint32_t keep = *std::exchange(work.asked, std::nullopt);
    work.is_busy = true;
    lock.unlock();
    const Result<> done = compress_all(work, keep);
    if (!done && !fails) {
      print_warning({done.error().cause, "it stays as it is, and the next rotation tries again"});
    }
    fails = !done;
    lock.lock();
    work.is_busy = false;
    work.changed.notify_all();
  }
  work.has_ended = true;
  work.changed.notify_all();
}

}  // namespace

Compressor::Compressor(std::shared_ptr<const Location> location)
    : work_(std::make_shared<Work>(std::move(location))) {}

Compressor::~Compressor() {
  if (!thread_.joinable()) return;
  std::unique_lock lock(work_->mutex);
  work_->stop = true;
  work_->changed.notify_all();
  const bool has_ended =
      work_->changed.wait_for(lock, kCompressorStopPatience, [&] { return work_->has_ended; });
  lock.unlock();
  if (has_ended) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void Compressor::look(std::uint32_t keep) {
  const std::lock_guard guard(work_->mutex);
  if (!thread_.joinable()) {
    thread_ = quiet_thread("proctap-zstd", [work = work_] { compress_when_asked(*work); });
  }
  work_->asked = keep;
  work_->changed.notify_all();
}

bool Compressor::wait_until_idle(std::chrono::nanoseconds patience) {
  std::unique_lock lock(work_->mutex);
  return work_->changed.wait_for(lock, patience, [&] { return !work_->asked && !work_->is_busy; });
}

}  // namespace proctap::output
