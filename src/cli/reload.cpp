#include "cli/reload.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>
#include <string>

#include "base/clock.h"
#include "base/errors.h"
#include "base/files.h"
#include "base/handle.h"
#include "base/text.h"

namespace proctap::cli {
namespace {

// Below the 90 s that systemd allows a reload.
constexpr std::uint64_t kVerdictPatience = 80 * kSecond;
constexpr std::size_t kLongestVerdict = 8192;
// A socket that is bound without a name gets an abstract one of five hexadecimal digits.
constexpr std::size_t kNameDigits = 5;

// A verdict is one letter, and for a refusal the cause, a NUL and the hint.
constexpr char kAccepted = 'a', kMistaken = 'm', kFailed = 'f';

sockaddr* as_generic(sockaddr_un& address) { return reinterpret_cast<sockaddr*>(&address); }

// SIGHUP would end most other programs.
Result<> check_collector(std::int32_t pid) {
  const auto line = read_file(fmt::format("/proc/{}/cmdline", pid), 8192);
  const std::vector<std::string_view> words = split(line ? *line : std::string_view(), '\0');
  if (words.size() > 1 && words[0].find("proctap") != std::string_view::npos &&
      words[1] == "collect") {
    return {};
  }
  return usage_error(fmt::format("process {} is no collector", pid),
                     "give the pid of a running 'proctap collect'");
}

// None if what has come is from another process.
std::optional<Result<>> read_verdict(int socket, std::int32_t collector) {
  std::string text(kLongestVerdict, '\0');
  iovec buffer{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  msghdr message{.msg_iov = &buffer,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t size = ::recvmsg(socket, &message, MSG_DONTWAIT);
  const cmsghdr* const header = CMSG_FIRSTHDR(&message);
  if (size < 1 || header == nullptr) return std::nullopt;
  ucred sender{};
  std::memcpy(&sender, CMSG_DATA(header), sizeof(sender));
  if (sender.pid != collector) return std::nullopt;
  if (text.front() == kAccepted) return Result<>();
  text.resize(static_cast<std::size_t>(size));
  const std::vector<std::string_view> parts = split(std::string_view(text).substr(1), '\0');
  return Error{std::string(parts.front()), std::string(parts.size() > 1 ? parts.back() : ""),
               text.front() == kMistaken ? ErrorKind::usage : ErrorKind::failure};
}

Result<> await_verdict(int socket, int process, std::int32_t pid) {
  const std::uint64_t deadline = boot_now() + kVerdictPatience;
  for (std::uint64_t now = boot_now(); now < deadline; now = boot_now()) {
    std::array<pollfd, 2> both{{{socket, POLLIN, 0}, {process, POLLIN, 0}}};
    ::poll(both.data(), both.size(), static_cast<int>((deadline - now) / kMillisecond) + 1);
    if (auto verdict = read_verdict(socket, pid)) return *verdict;
    if (both[1].revents != 0) return Error{"the collector has ended", "its log says why"};
  }
  return Error{fmt::format("the collector has not answered in {} s", kVerdictPatience / kSecond),
               "its log says what became of the reload. It cannot answer from another network "
               "namespace"};
}

}  // namespace

Result<> run_reload(std::span<const std::int32_t> pids) {
  if (pids.size() != 1) return usage_error("reload needs one collector", "give its pid with -p");
  const std::int32_t pid = pids.front();
  const Fd process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  PROCTAP_TRY(check_collector(pid));

  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size = sizeof(address);
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) != 0 ||
      ::bind(socket.get(), as_generic(address), sizeof(sa_family_t)) != 0 ||
      ::getsockname(socket.get(), as_generic(address), &size) != 0) {
    return system_error("cannot make a socket for the collector's answer");
  }
  sigval name{};
  std::from_chars(&address.sun_path[1], &address.sun_path[1 + kNameDigits], name.sival_int, 16);
  if (::sigqueue(pid, SIGHUP, name) != 0) {
    return system_error("cannot signal the collector", errno, "run this as the collector's user");
  }
  return await_verdict(socket.get(), process.get(), pid);
}

std::optional<int> asker_of(const siginfo_t& hangup) {
  return hangup.si_code == SI_QUEUE ? std::optional(hangup.si_value.sival_int) : std::nullopt;
}

void answer_reload(int asker, const Result<>& verdict) {
  std::string text(1, kAccepted);
  if (!verdict) {
    const Error& error = verdict.error();
    text = fmt::format("{}{}{}{}", error.kind == ErrorKind::usage ? kMistaken : kFailed,
                       error.cause, '\0', error.hint);
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("{:05x}", asker).copy(&address.sun_path[1], kNameDigits);
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), text.data(), std::min(text.size(), kLongestVerdict), MSG_DONTWAIT,
           as_generic(address), offsetof(sockaddr_un, sun_path) + 1 + kNameDigits);
}

}  // namespace proctap::cli
