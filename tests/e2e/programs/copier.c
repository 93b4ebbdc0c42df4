// Fires test:step(0), copies the page of code that has the marker, and runs the copy. Its arguments
// are steps, in order:
//
//   mremap     moves a copy over the original
//   overwrite  maps anonymous memory over the original, and copies the code back, as PHP does
//   writable   as `overwrite`, but the memory is executable from the start
//   elsewhere  leaves the original, and runs the copy where it is
//   edit       as `mremap`, but changes the copy just after an x86 breakpoint; that must last
//   fork       a child does the rest, and its status is the parent's
//   pause      prints `ready`, and waits for a line or the end of its input
//   step       runs the marker again
//   trap       executes a breakpoint of its own
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE, RX = PROT_READ | PROT_EXEC };

// It has a page to itself.
__attribute__((noinline, section("movable"), aligned(PAGE))) void step(int i) {
  STAP_PROBE1(test, step, i);
}
__asm__(".pushsection movable,\"ax\"\n.subsection 1\n.balign 4096\n.popsection");

static void* copy_of(const void* code, void* place, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0);
  char* copy = memcpy(mmap(place, PAGE, protection, flags, -1, 0), code, PAGE);
  __builtin___clear_cache(copy, copy + PAGE);
  return copy;
}

int main(int argc, char** argv) {
  void (*volatile run)(int) = step;
  run(0);
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "mremap") == 0) {
      void* copy = copy_of(step, NULL, RW);
      mprotect(copy, PAGE, RX);
      if (mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, step) == MAP_FAILED) return 2;
    } else if (strcmp(argv[i], "overwrite") == 0) {
      mprotect(copy_of(copy_of(step, NULL, RW), step, RW), PAGE, RX);
    } else if (strcmp(argv[i], "writable") == 0) {
      copy_of(copy_of(step, NULL, RW), step, RW | RX);
    } else if (strcmp(argv[i], "elsewhere") == 0) {
      run = copy_of(step, NULL, RW | RX);
    } else if (strcmp(argv[i], "edit") == 0) {
      char* copy = copy_of(step, NULL, RW);
      const long padding = (char*)memchr(copy, 0xcc, PAGE) - copy + 8;
      copy[padding] = 'e';
      mprotect(copy, PAGE, RX);
      volatile char* moved = mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, step);
      if (moved[padding] != 'e') return 3;
    } else if (strcmp(argv[i], "fork") == 0) {
      int status = 0;
      if (fork() != 0) return wait(&status) < 0 || status != 0;
    } else if (strcmp(argv[i], "pause") == 0) {
      puts("ready");
      fflush(stdout);
      getchar();
    } else if (strcmp(argv[i], "trap") == 0) {
#ifdef __x86_64__
      __asm__ volatile("int3");
#else
      __builtin_trap();
#endif
    } else {
      run(i);
    }
  }
  puts("alive");
  return 0;
}
