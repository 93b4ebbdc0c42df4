#include "cli/notifier.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <limits>
#include <string>

#include "base/clock.h"
#include "base/diagnostics.h"
#include "options/quantity.h"

namespace proctap::cli {
namespace {

// A manager that reads nothing delays each message by this much, and no more.
constexpr timeval kSendTimeout{0, 100'000};
constexpr std::size_t kLongestStatus = 512;

std::string_view variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<std::chrono::microseconds> watchdog_from_environment() {
  const std::string_view owner = variable("WATCHDOG_PID");
  if (!owner.empty() && owner != std::to_string(::getpid())) return std::nullopt;
  const auto limit =
      options::parse_number(variable("WATCHDOG_USEC"), std::numeric_limits<std::int64_t>::max());
  if (!limit || *limit == 0) return std::nullopt;
  return std::chrono::microseconds(*limit);
}

}  // namespace

Notifier::Notifier() {
  const std::string_view path = variable("NOTIFY_SOCKET");
  if (path.empty()) return;
  const bool abstract = path.starts_with('@');
  if ((!abstract && !path.starts_with('/')) || path.size() >= sizeof(address_.sun_path)) {
    print_warning({fmt::format("NOTIFY_SOCKET '{}' names no Unix socket", path),
                   "the service manager will hear nothing from proctap"});
    return;
  }
  address_.sun_family = AF_UNIX;
  path.copy(address_.sun_path, path.size());
  if (abstract) address_.sun_path[0] = '\0';
  address_size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  socket_.reset(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &kSendTimeout, sizeof(kSendTimeout));
  watchdog_ = watchdog_from_environment();
}

void Notifier::ready(std::string_view status) const {
  send(fmt::format("READY=1\nSTATUS={}", printable(status.substr(0, kLongestStatus))));
}

void Notifier::reloading() const {
  send(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", clock_ns(CLOCK_MONOTONIC) / 1000));
}

void Notifier::stopping() const { send("STOPPING=1"); }

void Notifier::feed_watchdog() const { send("WATCHDOG=1"); }

void Notifier::extend_timeout(std::chrono::microseconds from_now) const {
  send(fmt::format("EXTEND_TIMEOUT_USEC={}", from_now.count()));
}

// A failure is ignored: tracing goes on, and the manager sees that the message is missing.
void Notifier::send(std::string_view message) const {
  if (!socket_) return;
  ::sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address_), address_size_);
}

}  // namespace proctap::cli
