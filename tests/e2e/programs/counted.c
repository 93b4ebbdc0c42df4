// A workload that keeps its own record of its hits. With -DLIBRARY it is the library that the
// program loads. Each hit, of test:program or test:library, has a serial number, and appends a line
// to the file $LEDGER: pid, marker, serial, CLOCK_BOOTTIME before and after it, and its file's
// name.
//
// Each argument is a command. Without any it prints `ready`, reads commands and answers each with
// 0.
//
//   hit N      N hits in the program, and N in the library if one is loaded
//   fork N     a child does that, and is waited for
//   load PATH  unloads the library, and loads this one
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "markers.h"

#ifdef LIBRARY

SEMAPHORE(test, library);

void fire(long serial) { FIRE(test, library, serial); }

#else

SEMAPHORE(test, program);

static FILE* ledger;
static void* library;
static char *program_name, *library_name;

static void fire(long serial) { FIRE(test, program, serial); }

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void count(const char* marker, const char* file, void (*function)(long)) {
  static long serial;
  const long before = now();
  function(++serial);
  fprintf(ledger, "%d %s %ld %ld %ld %s\n", getpid(), marker, serial, before, now(), file);
}

static void hit(long times) {
  for (long i = 0; i < times; i++) {
    count("program", program_name, fire);
    if (library) count("library", library_name, (void (*)(long))dlsym(library, "fire"));
  }
}

static void obey(char* line) {
  const char* verb = strtok(line, " \n");
  const char* word = strtok(NULL, " \n");
  if (!strcmp(verb, "hit")) {
    hit(atol(word));
  } else if (!strcmp(verb, "fork")) {
    if (fork() == 0) {
      hit(atol(word));
      _exit(0);
    }
    wait(NULL);
  } else {
    if (library) dlclose(library);
    library_name = strdup(strrchr(word, '/') + 1);
    library = dlopen(word, RTLD_NOW);
    if (!library) errx(1, "%s", dlerror());
  }
}

int main(int argc, char** argv) {
  ledger = fopen(getenv("LEDGER"), "a");
  setlinebuf(ledger);
  program_name = strrchr(argv[0], '/') + 1;
  for (int i = 1; i < argc; i++) obey(argv[i]);
  if (argc > 1) return 0;
  setlinebuf(stdout);
  char line[4096];
  for (puts("ready"); fgets(line, sizeof(line), stdin); puts("0")) obey(line);
}

#endif
