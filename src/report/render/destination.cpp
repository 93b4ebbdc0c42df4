#include "report/render/destination.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/clock.h"
#include "base/errors.h"
#include "base/fd_path.h"

namespace proctap::report {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{64} << 10U;

bool is_an_input(const std::string& path, std::span<const std::string> inputs) {
  struct stat output {};
  if (::stat(path.c_str(), &output) != 0 || !S_ISREG(output.st_mode)) return false;
  const auto same = [&](const std::string& name) {
    struct stat input {};
    const int status = name == "-" ? ::fstat(STDIN_FILENO, &input) : ::stat(name.c_str(), &input);
    return status == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino;
  };
  return inputs.empty() ? same("-") : std::ranges::any_of(inputs, same);
}

// Such a file leaves nothing behind if the process is killed. Not every file system has them.
Fd open_nameless_beside(const std::string& path) {
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  Fd file(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  return file && ::access(path_of(file.get()).c_str(), F_OK) == 0 ? std::move(file) : Fd();
}

}  // namespace

Result<std::unique_ptr<Destination>> Destination::open(const std::string& path,
                                                       std::span<const std::string> inputs) {
  auto made = std::make_unique<Destination>();
  if (path.empty() || path == "-") return made;
  if (is_an_input(path, inputs)) {
    return usage_error(path + " is the recording itself", "give --output another name");
  }
  made->path_ = path;
  const std::string what = "cannot write " + path;
  // Renaming would replace a device, a pipe or a symlink such as /dev/stdout.
  if (struct stat old{}; ::lstat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
    made->file_ = Fd(::open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY));
  } else if (made->file_ = open_nameless_beside(path); made->file_) {
    made->nameless_ = true;
  } else {
    std::string temporary = path + ".XXXXXX";
    made->file_ = Fd(::mkostemp(temporary.data(), O_CLOEXEC));
    if (made->file_) made->temporary_ = std::move(temporary);
  }
  if (!made->file_) return system_error(what, errno, "give --output a file that you may write");
  return made;
}

Destination::Destination() : buffer_(kBufferBytes) {
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
}

Destination::~Destination() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void Destination::overflow(std::string_view text) {
  flush();
  if (text.size() > buffer_.size()) return send(text);
  write(text);
}

void Destination::flush() { send({buffer_.data(), std::exchange(used_, 0)}); }

void Destination::send(std::string_view text) {
  for (std::string_view rest = text; !rest.empty() && !closed();) {
    const ssize_t wrote = ::write(file_ ? file_.get() : STDOUT_FILENO, rest.data(), rest.size());
    if (wrote >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(wrote));
    } else if (errno != EINTR) {
      failure_ = errno;
    }
  }
}

bool Destination::is_terminal() const { return ::isatty(file_ ? file_.get() : STDOUT_FILENO) != 0; }

Result<> Destination::commit() {
  flush();
  if (!closed() && nameless_) {
    // A link cannot replace a file, so it takes a rename as well.
    temporary_ = fmt::format("{}.{:x}", path_, boot_now());
    if (::linkat(AT_FDCWD, path_of(file_.get()).c_str(), AT_FDCWD, temporary_.c_str(),
                 AT_SYMLINK_FOLLOW) != 0) {
      failure_ = errno;
      temporary_.clear();
    }
  }
  if (!closed() && !temporary_.empty() && std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    failure_ = errno;
  }
  if (closed() && failure_ != EPIPE) {
    return system_error("cannot write " + path_, failure_, "make room, or write somewhere else");
  }
  temporary_.clear();
  return {};
}

}  // namespace proctap::report
