// Choosing a destination, and those that are no file of our own.
#include "output/io/destination.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <charconv>
#include <climits>
#include <optional>

#include "base/errors.h"
#include "base/fd_path.h"

namespace proctap::output {
namespace {

constexpr int kStreamFlags = O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY;

// The descriptor of ours that `path` stands for, as /dev/stdout and a shell's >(...) do.
std::optional<int> inherited_descriptor(std::string_view path) {
  if (path.empty() || path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (!path.starts_with(folder)) continue;
    int number = 0;
    const auto [end, error] = std::from_chars(path.data() + folder.size(), path.end(), number);
    if (error == std::errc() && end == path.end()) return number;
  }
  return std::nullopt;
}

Written outcome(ssize_t written) {
  if (written >= 0) return {static_cast<std::size_t>(written)};
  return {0, errno == ECONNRESET ? EPIPE : errno};
}

// A descriptor that others share, so its flags are not ours to change.
class Inherited final : public Destination {
 public:
  Inherited(int number, Fd copy, const std::string& path)
      : Destination(number == STDOUT_FILENO ? "standard output" : path),
        number_(number),
        fd_(std::move(copy)),
        terminal_(::isatty(fd_.get()) == 1) {
    FileStatus status{};
    ::fstat(fd_.get(), &status);
    socket_ = S_ISSOCK(status.st_mode);
    blocks_ = terminal_;
    if (S_ISFIFO(status.st_mode)) {
      // Opened anew, the same pipe has flags of its own.
      Fd own(::open(path_of(fd_.get()).c_str(), kStreamFlags));
      blocks_ = !own;
      if (own) fd_ = std::move(own);
    }
  }

  Written write(std::string_view lines) override {
    if (socket_) {
      return outcome(::send(fd_.get(), lines.data(), lines.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
    }
    if (blocks_ && lines.size() > PIPE_BUF) {
      // Small steps let a slow reader's progress show, and whole lines mix well with diagnostics.
      const std::size_t last = lines.rfind('\n', PIPE_BUF - 1);
      lines = lines.substr(0, last == std::string_view::npos ? PIPE_BUF : last + 1);
    }
    const Written written = outcome(::write(fd_.get(), lines.data(), lines.size()));
    return terminal_ && written.error == EIO ? Written{0, EPIPE} : written;
  }

  [[nodiscard]] int descriptor() const override { return fd_.get(); }
  [[nodiscard]] bool is_terminal() const override { return terminal_; }
  [[nodiscard]] bool is_at(const std::string& path) const override {
    return inherited_descriptor(path) == number_;
  }

 private:
  int number_;
  Fd fd_;
  bool terminal_;
  bool socket_ = false;
  bool blocks_ = false;
};

// A FIFO or a character device. Until a FIFO has a reader, writes fail with ENXIO. So they do
// between the readers of a `lasting` one, which stays open and thereby keeps what is unread.
class Special final : public Destination {
 public:
  Special(Location location, const FileStatus& status, bool lasting)
      : Destination(location.path),
        location_(std::move(location)),
        status_(status),
        lasting_(lasting) {}

  Result<> open() {
    const int code = connect();
    terminal_ = fd_ && ::isatty(fd_.get()) == 1;
    if (code == 0 || (code == ENXIO && S_ISFIFO(status_.st_mode))) return {};
    return system_error("cannot write " + name(), code);
  }

  Written write(std::string_view lines) override {
    if (const int code = fd_ ? 0 : connect(); code != 0) return {0, code};
    const Written written = outcome(::write(fd_.get(), lines.data(), lines.size()));
    return lasting_ && written.error == EPIPE ? Written{0, ENXIO} : written;
  }

  [[nodiscard]] bool outlives_readers() const override { return lasting_; }
  [[nodiscard]] int descriptor() const override { return fd_.get(); }
  [[nodiscard]] bool is_terminal() const override { return terminal_; }
  [[nodiscard]] bool is_at(const std::string& path) const override {
    FileStatus found{};
    return ::lstat(path.c_str(), &found) == 0 && same_file(found, status_);
  }

 private:
  // Returns an errno, or 0.
  int connect() {
    Fd opened(
        ::openat(location_.directory.get(), location_.name.c_str(), kStreamFlags | O_NOFOLLOW));
    FileStatus found{};
    if (!opened || ::fstat(opened.get(), &found) != 0) return errno;
    // An inode's number can be used again, so that alone does not tell that it is the same.
    if (!same_file(found, status_) || found.st_mode != status_.st_mode ||
        found.st_uid != status_.st_uid) {
      return ESTALE;
    }
    fd_ = std::move(opened);
    return 0;
  }

  Location location_;
  FileStatus status_;
  bool lasting_;
  Fd fd_;
  bool terminal_ = false;
};

Result<std::shared_ptr<Destination>> open_inherited(int number, const std::string& path) {
  Fd copy(::fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy || (::fcntl(copy.get(), F_GETFL) & O_ACCMODE) == O_RDONLY) {
    return Error{(path.empty() ? "standard output" : path) + " is not open for writing",
                 "name a file with --output"};
  }
  return {std::make_shared<Inherited>(number, std::move(copy), path)};
}

}  // namespace

bool Destination::shows_standard_error() const {
  FileStatus own{};
  FileStatus standard_error{};
  return is_terminal() && ::fstat(descriptor(), &own) == 0 &&
         ::fstat(STDERR_FILENO, &standard_error) == 0 && same_file(own, standard_error);
}

Result<std::shared_ptr<Destination>> Destination::open(const std::string& path, bool append) {
  if (const auto number = inherited_descriptor(path)) return open_inherited(*number, path);
  auto location = Location::of(path);
  PROCTAP_TRY(location);
  const std::optional<FileStatus> found = location->status();
  if (!found || !(S_ISFIFO(found->st_mode) || S_ISCHR(found->st_mode))) {
    return open_log_file(std::move(*location), append);
  }
  PROCTAP_TRY(check_not_planted(*location, *found));
  const bool lasting = append && S_ISFIFO(found->st_mode);
  auto special = std::make_shared<Special>(std::move(*location), *found, lasting);
  PROCTAP_TRY(special->open());
  return {std::move(special)};
}

}  // namespace proctap::output
