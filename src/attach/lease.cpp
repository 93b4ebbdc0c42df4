#include "attach/lease.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/fd_path.h"
#include "base/wake_signal.h"

namespace proctap::attach {

Result<Lease::State> Lease::take(const CodeFile& file) {
  if (state_ == State::held) return state_;
  if (!fd_) {
    Fd fd(::open(path_of(file.fd.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!fd) {
      return system_error(
          "cannot open it", errno,
          errno == EACCES ? "grant CAP_DAC_READ_SEARCH" : "raise the limit on open files");
    }
    fd_ = std::make_shared<const Fd>(std::move(fd));
  }
  // The default signal would end the process.
  const int fd = fd_->get();
  const f_owner_ex owner{F_OWNER_TID, ::gettid()};
  const bool taken = ::fcntl(fd, F_SETSIG, kWakeSignal) == 0 &&
                     ::fcntl(fd, F_SETOWN_EX, &owner) == 0 && ::fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
  state_ = taken ? State::held : errno == EAGAIN ? State::denied : State::unavailable;
  if (file.has_changed()) {
    ::fcntl(fd, F_SETLEASE, F_UNLCK);
    state_ = State::outdated;
  }
  return state_;
}

bool Lease::is_being_overwritten(const CodeFile& file) const {
  return state_ == State::held ? ::fcntl(fd_->get(), F_GETLEASE) != F_RDLCK : file.has_changed();
}

}  // namespace proctap::attach
