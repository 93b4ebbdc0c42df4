// Usage: signals faults|calls
// Takes faults that it handles, as a JVM does; or makes system calls that do next to nothing.
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static sigjmp_buf recovery;
static volatile int* volatile nowhere;

static void recover(int number) { siglongjmp(recovery, number); }

static void fault(long count) {
  for (volatile long left = count; left > 0; left--) {
    if (!sigsetjmp(recovery, 0)) *nowhere = 1;
  }
}

static void call(long count) {
  while (count-- > 0) getppid();
}

int main(int argc, char** argv) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_NODEFER}, NULL);
  return serve(argc > 1 && !strcmp(argv[1], "calls") ? call : fault);
}
