#include "target/launch.h"

#include <grp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "base/capabilities.h"
#include "base/errors.h"
#include "base/path_search.h"
#include "base/priority.h"
#include "target/users.h"

namespace proctap::target {
namespace {

constexpr int kNeverRan = 125;

// What the child sends back if it cannot run the command.
struct ChildFailure {
  int code;
  bool in_exec;
};

Error exec_error(const std::string& name, int code) {
  const bool missing = code == ENOENT || code == ENOTDIR;
  Error error =
      system_error("cannot run " + name, code,
                   missing ? "check its name and PATH, and a script's #! line"
                           : "check that it is a program, and that the user may execute it");
  error.kind = missing ? ErrorKind::command_not_found : ErrorKind::command_not_executable;
  return error;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_for(const std::optional<User>& user) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  if (!user || user->name.empty()) return entries;
  for (const std::string& entry :
       {"HOME=" + user->home, "USER=" + user->name, "LOGNAME=" + user->name}) {
    const std::string name = entry.substr(0, entry.find('=') + 1);
    std::erase_if(entries, [&](const std::string& old) { return old.starts_with(name); });
    entries.push_back(entry);
  }
  return entries;
}

struct ChildPlan {
  const Command& command;
  const std::optional<User>& user;
  std::vector<char*> argv, environment;
  struct sigaction on_child;  // what the caller had for SIGCHLD
  bool restricted = restricted_user().has_value();
};

bool become(const User& user) {
  if (user.uid == ::getuid() && user.uid != 0) return true;
  return ::setgroups(user.groups.size(), user.groups.data()) == 0 &&
         ::setresgid(user.gid, user.gid, user.gid) == 0 &&
         ::setresuid(user.uid, user.uid, user.uid) == 0;
}

// Only calls that are safe after a fork in a process with threads.
[[noreturn]] void run_child(const ChildPlan& plan, int channel) {
  restore_priority();
  // A process that got capabilities from its file cannot be held with ptrace until it is rid of
  // them.
  char go = 0;
  if (plan.restricted) {
    if (keep_capabilities(0)) ::prctl(PR_SET_DUMPABLE, 1);
    ::send(channel, &go, 1, MSG_NOSIGNAL);
  }
  if (TEMP_FAILURE_RETRY(::read(channel, &go, 1)) != 1) ::_exit(kNeverRan);
  if (plan.command.stdout_to_stderr) ::dup2(STDERR_FILENO, STDOUT_FILENO);
  ChildFailure failure{};
  if ((!plan.user || become(*plan.user)) && keep_capabilities(::getuid() == 0 ? ~0ULL : 0)) {
    ::sigaction(SIGCHLD, &plan.on_child, nullptr);
    sigset_t none;
    ::sigemptyset(&none);
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    ::execvpe(plan.argv[0], plan.argv.data(), plan.environment.data());
    failure.in_exec = true;
  }
  failure.code = errno;
  ::send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
  ::_exit(kNeverRan);
}

int wait_status_of(const siginfo_t& info) {
  if (info.si_code == CLD_EXITED) return W_EXITCODE(info.si_status, 0);
  return info.si_status | (info.si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

}  // namespace

Result<std::string> find_command(const std::string& name) {
  const FoundProgram found = find_program(name);
  if (found.path.empty()) return exec_error(name, found.error);
  return found.path;
}

Result<std::unique_ptr<Launch>> Launch::prepare(const Command& command) {
  std::optional<User> user;
  if (!command.user.empty()) {
    auto found = find_user(command.user);
    if (!found) return found.error().within("--user");
    user = std::move(*found);
  }
  std::vector<std::string> argv = command.argv;
  std::vector<std::string> environment = environment_for(user);
  ChildPlan plan{command, user, pointers_to(argv), pointers_to(environment), {}};
  // With SIGCHLD ignored, the kernel would throw the command's status away.
  ::sigaction(SIGCHLD, nullptr, &plan.on_child);
  if (plan.on_child.sa_handler == SIG_IGN) static_cast<void>(std::signal(SIGCHLD, SIG_DFL));

  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_error("cannot start the command");
  }
  std::unique_ptr<Launch> launch(new Launch);
  launch->name_ = argv.front();
  launch->channel_.reset(ends[0]);
  Fd childs_end(ends[1]);
  launch->pid_ = ::fork();
  if (launch->pid_ == 0) {
    launch->channel_.reset();
    run_child(plan, childs_end.get());
  }
  if (launch->pid_ < 0) return system_error("cannot start the command");
  childs_end.reset();
  char done = 0;
  if (plan.restricted) TEMP_FAILURE_RETRY(::read(launch->channel_.get(), &done, 1));
  launch->pidfd_.reset(static_cast<int>(::syscall(SYS_pidfd_open, launch->pid_, 0)));
  return launch;
}

Launch::~Launch() {
  channel_.reset();
  if (pid_ > 0 && !released_ && !status_) TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

void Launch::release() {
  released_ = true;
  ::send(channel_.get(), "", 1, MSG_NOSIGNAL);
}

std::optional<int> Launch::reap() {
  const std::scoped_lock lock(mutex_);
  if (status_) return status_;
  // Only a look at first: a ptrace stop shows up here too, and must stay for its own thread.
  siginfo_t info{};
  const auto id = static_cast<id_t>(pid_);
  if (::waitid(P_PID, id, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0 &&
      info.si_code != CLD_TRAPPED) {
    ::waitid(P_PID, id, &info, WEXITED);
    status_ = wait_status_of(info);
  }
  return status_;
}

bool Launch::signal(int number) {
  const std::scoped_lock lock(mutex_);
  return !status_ && ::kill(pid_, number) == 0;
}

std::optional<Error> Launch::failure() const {
  ChildFailure failure{};
  if (::recv(channel_.get(), &failure, sizeof(failure), MSG_DONTWAIT) != sizeof(failure)) return {};
  if (failure.in_exec) return exec_error(name_, failure.code);
  return system_error("cannot change to the command's user", failure.code, "--user needs root");
}

}  // namespace proctap::target
