// Fires one span for each of as many different texts as it is asked for.
#include <stdio.h>
#include <sys/sdt.h>

#include "workload.h"

static void fire(long count) {
  for (long n = 0; n < count; ++n) {
    char text[64];
    snprintf(text, sizeof(text), "select name from customers where id = %ld", n);
    __asm__ volatile("" : : "r"(text) : "memory");
    STAP_PROBE1(bench, query__start, &text[0]);
    STAP_PROBE1(bench, query__done, &text[0]);
  }
}

int main(void) { return serve(fire); }
