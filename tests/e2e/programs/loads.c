// Loads the library in its second argument, in the way that the first names. It fails if that has
// changed its signal mask, left a signal pending, or run a handler.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void complain(int number) { _exit(100 + number); }

static void* load(void* path) {
  sigset_t before = {0}, after = {0}, pending = {0};
  pthread_sigmask(SIG_BLOCK, NULL, &before);
  if (!dlopen(path, RTLD_NOW)) errx(1, "%s", dlerror());
  pthread_sigmask(SIG_BLOCK, NULL, &after);
  sigpending(&pending);
  if (memcmp(&before, &after, sizeof(before)) != 0) errx(1, "the mask has changed");
  for (int number = 1; number < NSIG; ++number) {
    if (sigismember(&pending, number) == 1) errx(1, "signal %d is pending", number);
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  char* path = argv[2];
  char copy[64];
  if (strstr(argv[1], "memfd")) {
    const int memory = memfd_create("plugin", 0);
    sendfile(memory, open(path, O_RDONLY), NULL, 1 << 24);
    snprintf(path = copy, sizeof(copy), "/proc/self/fd/%d", memory);
  }
  if (strstr(argv[1], "handlers")) {
    for (int number = 1; number < NSIG; ++number) signal(number, complain);
  }
  if (strstr(argv[1], "blocked")) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
  }
  if (!strstr(argv[1], "thread")) return load(path) != NULL;
  pthread_t thread;
  pthread_create(&thread, NULL, load, path);
  return pthread_join(thread, NULL);
}
