// Waits in the call that its first argument names, while signals come that it ignores. It prints
// the call's result, errno's name, and the milliseconds that it took. The second argument is:
//
//   timeout   the wait ends by its timeout of 600 ms; the signals go on for all of that time
//   event     the wait has no timeout, and ends by an event after the signals
//   handled   as `event`, but a signal with a handler comes instead
#define _GNU_SOURCE
#include <errno.h>
#include <linux/aio_abi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { TIMEOUT_MS = 600 };

static void handle(int number) { (void)number; }

static long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static long wait_in(const char* call, int timed, int socket, int semaphore) {
  struct timespec time = {0, TIMEOUT_MS * 1000000L};
  struct timespec* limit = timed ? &time : NULL;
  if (strncmp(call, "epoll", 5) == 0) {
    struct epoll_event event = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event);
    sigset_t none;
    sigemptyset(&none);
    if (strcmp(call, "epoll_pwait2") == 0) return epoll_pwait2(poller, &event, 1, limit, &none);
    return epoll_wait(poller, &event, 1, timed ? TIMEOUT_MS : -1);
  }
  if (strcmp(call, "sigtimedwait") == 0) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR2);
    return sigtimedwait(&wanted, NULL, limit);
  }
  if (strcmp(call, "semtimedop") == 0) {
    return semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, limit);
  }
  if (strcmp(call, "io_getevents") == 0) {
    aio_context_t context = 0;
    syscall(SYS_io_setup, 1, &context);
    return syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, limit);
  }
  const struct timeval span = {timed ? 0 : 1000, TIMEOUT_MS * 1000L};
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &span, sizeof(span));
  return recv(socket, &(char){0}, 1, 0);
}

static void await_sleep(pid_t pid) {
  char path[64], state = 0;
  snprintf(path, sizeof(path), "/proc/%d/stat", pid);
  for (FILE* file; state != 'S' && (file = fopen(path, "r")); fclose(file)) {
    if (fscanf(file, "%*d %*s %c", &state) != 1) _exit(0);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int timed = strcmp(argv[2], "timeout") == 0;
  int sockets[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
  const int semaphore = semget(IPC_PRIVATE, 1, 0600);
  signal(SIGHUP, SIG_IGN);
  signal(SIGUSR1, handle);

  const pid_t waiter = getpid(), sender = fork();
  if (sender == 0) {
    const int ignored[] = {SIGCHLD, SIGHUP, SIGWINCH, SIGURG, SIGCONT};
    for (int i = 0; i < 5 || timed; ++i) {
      await_sleep(waiter);
      if (kill(waiter, ignored[i % 5]) != 0) return 0;
      usleep(20000);
    }
    await_sleep(waiter);
    if (strcmp(argv[2], "handled") == 0) return kill(waiter, SIGUSR1);
    return write(sockets[1], "", 1) != 1;
  }
  const long began = now_ms(), result = wait_in(argv[1], timed, sockets[0], semaphore);
  printf("%ld %s %ld\n", result, result < 0 ? strerrorname_np(errno) : "-", now_ms() - began);
  kill(sender, SIGKILL);
  semctl(semaphore, 0, IPC_RMID);
  return 0;
}
