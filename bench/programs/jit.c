// Usage: jit COUNT
// Maps a page of a memfd as code that many times, as a JIT compiler may, and then fires a marker.
#define _GNU_SOURCE
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

#include "workload.h"

static void fire(long count) {
  for (long n = 0; n < count; ++n) STAP_PROBE1(bench, mapped, n);
}

int main(int argc, char** argv) {
  if (argc != 2) errx(2, "usage: jit COUNT");
  const int file = memfd_create("jit", 0);
  if (file < 0 || ftruncate(file, getpagesize())) err(1, "memfd");
  for (long left = atol(argv[1]); left > 0; --left) {
    if (mmap(NULL, getpagesize(), PROT_READ | PROT_EXEC, MAP_SHARED, file, 0) == MAP_FAILED) {
      err(1, "mmap");
    }
  }
  return serve(fire);
}
