// literals WAY [PROGRAM]: fires test:text with a text that lies in its own file, changes that in
// one way, and fires it again. It fires each text REPEATS times, so that proctap comes to remember
// it, and then prints it. WORD tells two builds apart.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kPage = 65536 };  // a multiple of every real one

__attribute__((aligned(kPage))) static const char constant[kPage] = WORD;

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

// The second has changed its mappings as often as the first, but also its text.
static void fire_in_two_children(void) {
  for (int child = 0; child < 2; child++) {
    if (fork() == 0) {
      protect(PROT_READ | PROT_WRITE);
      if (child == 1) change_to("second");
      protect(PROT_READ);
      fire(constant);
      _exit(0);
    }
    wait(NULL);
  }
}

int main(int argc, char** argv) {
  const char* way = argc > 1 ? argv[1] : "";
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);

  if (!strcmp(way, "writable")) protect(PROT_READ | PROT_WRITE);
  if (!strcmp(way, "discard")) change_quietly_to("changed");
  fire(constant);
  if (!strcmp(way, "writable")) change_to("changed");
  if (!strcmp(way, "discard")) madvise((void*)constant, kPage, MADV_DONTNEED);
  if (!strcmp(way, "protect")) change_quietly_to("changed");
  if (!strcmp(way, "fork")) fire_in_two_children();
  if (!strcmp(way, "exec")) execl(argv[2], argv[2], NULL);
  if (!strcmp(way, "poke")) {
    if (pwrite(open("/proc/self/mem", O_WRONLY), "changed", 8, (off_t)constant) < 0) err(1, "poke");
    usleep(10000);  // for so long the old text may be written
  }
  const char* letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  for (size_t skipped = 0; !strcmp(way, "sizes") && skipped <= 52; skipped += 2) {
    fire(letters + skipped);
  }
  fire(constant);
}
