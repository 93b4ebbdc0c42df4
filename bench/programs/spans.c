// Fires the two ends of a span, one with a text and one with an integer.
#include <sys/sdt.h>

#include "workload.h"

static void fire(long count) {
  static char text[] = "select 1";
  __asm__ volatile("" : : "r"(text) : "memory");
  for (long n = 0; n < count; ++n) {
    STAP_PROBE1(bench, query__start, &text[0]);
    STAP_PROBE1(bench, query__done, n);
  }
}

int main(void) { return serve(fire); }
