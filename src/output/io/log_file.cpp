// The regular file behind --output, and its rotation.
#include <fcntl.h>
#include <sys/file.h>

#include <mutex>

#include "base/errors.h"
#include "output/io/cache_limit.h"
#include "output/io/compressor.h"
#include "output/io/destination.h"

namespace proctap::output {
namespace {

constexpr mode_t kPrivate = 0600;

struct Opened {
  Fd fd;
  FileStatus status{};
  std::uint64_t size = 0;
  bool torn = false;  // its last line has no end
};

Result<> check_regular(const Location& location, const FileStatus& found) {
  PROCTAP_TRY(check_not_planted(location, found));
  if (S_ISREG(found.st_mode)) return {};
  return Error{location.path + (S_ISDIR(found.st_mode) ? " is a directory" : " is no regular file"),
               "give --output the name of a file or a FIFO"};
}

Result<> lock(const Location& location, const Opened& file) {
  const bool taken = ::flock(file.fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  // The other writer may also have let go of this file just now, by rotating it.
  const std::optional<FileStatus> named = location.status();
  if (taken || !named || !same_file(*named, file.status)) {
    return Error{"another process is writing to " + location.path,
                 "stop the other proctap, or choose another --output"};
  }
  return {};
}

// Changes nothing in the file before it is known to be ours alone.
Result<Opened> open_locked(const Location& location, bool append) {
  if (const auto found = location.status()) PROCTAP_TRY(check_regular(location, *found));
  const std::string what = "cannot write " + location.path;
  Opened file{Fd(::openat(
      location.directory.get(), location.name.c_str(),
      O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, kPrivate))};
  const int fd = file.fd.get();
  if (!file.fd || ::fstat(fd, &file.status) != 0) {
    return system_error(what, errno, "choose an --output that this user may write");
  }
  PROCTAP_TRY(check_regular(location, file.status));
  PROCTAP_TRY(lock(location, file));
  if ((file.status.st_mode & ALLPERMS) != kPrivate && ::fchmod(fd, kPrivate) != 0) {
    const int code = errno;
    return system_error("cannot make " + location.path + " private", code,
                        "remove the file, or redirect standard output to it");
  }
  const off_t size = ::lseek(fd, 0, SEEK_END);
  if (size <= 0) return file;
  if (append) {
    char last = '\n';
    file.size = static_cast<std::uint64_t>(size);
    file.torn = ::pread(fd, &last, 1, size - 1) == 1 && last != '\n';
  } else if (::ftruncate(fd, 0) != 0) {
    return system_error(what);
  }
  return file;
}

// Frees the name of the present file. Renaming replaces a link, and never follows one. Compressed
// files move too, even if there are to be no more of them, so that the numbers keep their order.
Result<> shift_names(const Location& location, std::uint32_t keep) {
  const std::string what = "cannot rotate " + location.path;
  const auto remove = [&](const std::string& suffix) {
    const std::string name = location.name + suffix;
    return ::unlinkat(location.directory.get(), name.c_str(), 0) == 0 || errno == ENOENT;
  };
  if (keep == 0) return remove("") ? Result<>() : system_error(what);
  const std::lock_guard guard(rotated_names_mutex());
  std::uint32_t age = 1;
  while (age < keep &&
         (location.status(plain_suffix(age)) || location.status(compressed_suffix(age)))) {
    ++age;
  }
  if (!remove(plain_suffix(age)) || !remove(compressed_suffix(age))) return system_error(what);
  for (; age > 1; --age) {
    for (const auto suffix : {compressed_suffix, plain_suffix}) {
      if (!location.rename(suffix(age - 1), suffix(age)) && errno != ENOENT) {
        return system_error(what);
      }
    }
  }
  return location.rename("", plain_suffix(1)) ? Result<>() : system_error(what);
}

class LogFile final : public Destination {
 public:
  LogFile(Location location, Opened file)
      : Destination(location.path),
        shared_location_(std::make_shared<const Location>(std::move(location))),
        file_(std::move(file)) {}

  Written write(std::string_view lines) override {
    const std::lock_guard guard(mutex_);
    if (file_.torn) {
      if (const Written closed = put("\n"); closed.size == 0) return closed;
      file_.torn = false;
    }
    return put(lines);
  }

  [[nodiscard]] bool can_rotate() const override { return true; }

  [[nodiscard]] bool is_at(const std::string& path) const override {
    const std::lock_guard guard(mutex_);
    FileStatus found{};
    return ::lstat(path.c_str(), &found) == 0 && same_file(found, file_.status) &&
           is_named();  // once moved, it must rotate under its new name
  }

  Result<> rotate(Retention retention) override {
    const std::lock_guard guard(mutex_);
    if (file_.torn && put("\n").size == 1) file_.torn = false;
    if (is_named()) PROCTAP_TRY(shift_names(location_, retention.keep));
    auto next = open_locked(location_, /*append=*/true);
    PROCTAP_TRY(next);
    file_ = std::move(*next);
    if (retention.compress) compressor_.look(retention.keep);
    return {};
  }

  void compress_older(std::uint32_t keep) override { compressor_.look(keep); }

  bool wait_for_compression(std::chrono::nanoseconds patience) override {
    return compressor_.wait_until_idle(patience);
  }

  void abandon(std::size_t torn) override {
    const std::lock_guard guard(mutex_);
    const off_t size = ::lseek(file_.fd.get(), 0, SEEK_END) - static_cast<off_t>(torn);
    if (torn > 0 && size >= 0 && ::ftruncate(file_.fd.get(), size) == 0) {
      file_.size = static_cast<std::uint64_t>(size);
    }
  }

  Extent measure() override {
    const std::lock_guard guard(mutex_);
    const auto size = static_cast<std::uint64_t>(::lseek(file_.fd.get(), 0, SEEK_END));
    return {size, size < std::exchange(file_.size, size)};
  }

 private:
  [[nodiscard]] bool is_named() const {
    const std::optional<FileStatus> named = location_.status();
    return named && same_file(*named, file_.status);
  }

  Written put(std::string_view bytes) {
    const ssize_t written = ::write(file_.fd.get(), bytes.data(), bytes.size());
    if (written < 0) return {0, errno};
    file_.size += static_cast<std::uint64_t>(written);
    cache_.appended(file_.fd.get(), static_cast<std::uint64_t>(written), file_.size);
    return {static_cast<std::size_t>(written)};
  }

  std::shared_ptr<const Location> shared_location_;
  const Location& location_ = *shared_location_;
  mutable std::mutex mutex_;  // the thread that reopens looks at `file_` too
  Opened file_;
  CacheLimit cache_;
  Compressor compressor_{shared_location_};
};

}  // namespace

Result<> check_not_planted(const Location& location, const FileStatus& found) {
  const auto refuse = [&](std::string_view what, std::string hint) {
    return Error{"will not write to " + location.path + ": " + std::string(what), std::move(hint)};
  };
  if (S_ISLNK(found.st_mode)) {
    return refuse("it is a symbolic link", "remove the link, or name the file that it points to");
  }
  if (S_ISREG(found.st_mode) && found.st_nlink > 1) {
    return refuse("it has another hard link", "remove it, or choose another --output");
  }
  FileStatus folder{};
  const bool shared =
      ::fstat(location.directory.get(), &folder) == 0 && (folder.st_mode & S_IWOTH) != 0;
  if (shared && found.st_uid != ::geteuid() && found.st_uid != folder.st_uid) {
    return refuse("another user made it, in a directory that anyone may write to",
                  "remove it, or choose another --output");
  }
  return {};
}

Result<std::shared_ptr<Destination>> open_log_file(Location location, bool append) {
  auto file = open_locked(location, append);
  PROCTAP_TRY(file);
  return {std::make_shared<LogFile>(std::move(location), std::move(*file))};
}

}  // namespace proctap::output
