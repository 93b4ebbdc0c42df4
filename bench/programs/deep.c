// Fires bench:deep below 16 frames of 256 bytes each. Build it with frame pointers, which is all
// that bpftrace can follow.
#include <sys/sdt.h>

#include "workload.h"

__attribute__((noipa)) void descend(int depth, long count) {
  char locals[224];
  __asm__ volatile("" : : "r"(locals) : "memory");
  if (depth > 1) descend(depth - 1, count);
  for (long n = 0; depth == 1 && n < count; ++n) STAP_PROBE1(bench, deep, n);
  __asm__ volatile("" : : "r"(locals) : "memory");
}

static void work(long count) { descend(16, count); }

int main(void) { return serve(work); }
