// Fires test:text with texts that lie in the program's own file, and changes them. It fires each
// REPEATS times, so that proctap comes to remember it, and then prints it. WORD tells two builds
// apart. With an argument, it runs that program after its first text.
#define _GNU_SOURCE
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kPage = 65536 };  // a multiple of every real one

__attribute__((aligned(kPage))) static const char constant[kPage] = WORD;
static char variable[] = "variable";

__attribute__((noinline)) static void fire(const char* text) {
  __asm__ volatile("" : "+r"(text) : : "memory");
  for (int i = 0; i < REPEATS; i++) STAP_PROBE1(test, text, text);
  dprintf(STDERR_FILENO, "%s\n", text);
}

static void protect(int protection) {
  if (mprotect((void*)constant, kPage, protection) != 0) err(1, "mprotect");
}

static void change_to(const char* text) {
  char* place = (char*)constant;
  __asm__ volatile("" : "+r"(place));
  strcpy(place, text);
}

static void change_quietly_to(const char* text) {
  protect(PROT_READ | PROT_WRITE);
  change_to(text);
  protect(PROT_READ);
}

int main(int argc, char** argv) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);

  fire(constant);
  if (argc > 1) execl(argv[1], argv[1], NULL);
  const char* letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  for (size_t skipped = 0; skipped <= strlen(letters); skipped += 2) fire(letters + skipped);
  fire(variable);
  variable[0] = 'V';
  fire(variable);

  fire(constant);
  change_quietly_to("changed");
  fire(constant);
  protect(PROT_READ | PROT_WRITE);
  fire(constant);
  change_to("writable");
  fire(constant);
  protect(PROT_READ);
  fire(constant);
  madvise((void*)constant, kPage, MADV_DONTNEED);
  fire(constant);

  // Two children that have changed their mappings equally often.
  for (int child = 0; child < 2; child++) {
    if (fork() == 0) {
      change_quietly_to(child ? "second" : "first");
      fire(constant);
      _exit(0);
    }
    wait(NULL);
  }
  fire(constant);
}
