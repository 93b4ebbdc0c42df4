// Fires roam:step(COUNTER, NUMBER, TEXT) while it moves from CPU to CPU. Each counter runs from 0.
// Some texts are too long for a batch. It prints `ready`, then answers each line with the number of
// CPUs that it has fired on so far.
//
//   relay N     a thread for each CPU; in turns, they fire N steps of counter 0
//   race N      a thread for each CPU; all at once, each fires N steps of a counter of its own
//   spawn N     N children, one after the other; each fires 0, execs, and fires 1 and 2
//   stay N      this thread fires N steps of counter 0, with an empty text, and does not move
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kLongText = 1000 };

static cpu_set_t allowed, used;
static char letters[kLongText + 1];
static long steps, next_step;
static pthread_mutex_t baton = PTHREAD_MUTEX_INITIALIZER;

static void move_to(long choice) {
  cpu_set_t one;
  CPU_ZERO(&one);
  choice %= CPU_COUNT(&allowed);
  for (int cpu = 0; CPU_COUNT(&one) == 0; cpu++) {
    if (CPU_ISSET(cpu, &allowed) && choice-- == 0) CPU_SET(cpu, &one);
  }
  if (sched_setaffinity(0, sizeof one, &one) != 0) err(1, "sched_setaffinity");
  pthread_mutex_lock(&baton);
  CPU_OR(&used, &used, &one);
  pthread_mutex_unlock(&baton);
}

static void fire(long counter, long number) {
  const char* text = letters + (number % 53 == 52 ? 0 : kLongText - number % 40);
  STAP_PROBE3(roam, step, counter, number, text);
}

static void* relay(void* index) {
  move_to((long)index);
  for (long taken = 0;; taken++) {
    pthread_mutex_lock(&baton);
    const long number = next_step++;
    if (number < steps) fire(0, number);
    pthread_mutex_unlock(&baton);
    if (number >= steps) return NULL;
    if (taken % 7 == 0) move_to(number);
  }
}

static void* race(void* index) {
  for (long number = 0; number < steps; number++) {
    if (number % 97 == 0) move_to((long)index + number);
    fire((long)index, number);
  }
  return NULL;
}

static void run_threads(void* (*body)(void*)) {
  pthread_t threads[CPU_SETSIZE];
  for (long index = 0; index < CPU_COUNT(&allowed); index++) {
    if (pthread_create(&threads[index], NULL, body, (void*)index) != 0) errx(1, "no thread");
  }
  for (long index = 0; index < CPU_COUNT(&allowed); index++) pthread_join(threads[index], NULL);
}

static void fire_and_leave_cpu(long number) {
  move_to(getpid() + 2 * number);
  fire(getpid(), number);
  move_to(getpid() + 2 * number + 1);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

static void spawn(const char* program) {
  for (long count = 0; count < steps; count++) {
    if (fork() == 0) {
      fire_and_leave_cpu(0);
      execl(program, program, "child", NULL);
      err(1, "exec");
    }
    wait(NULL);
  }
}

int main(int argc, char** argv) {
  memset(letters, 'x', kLongText);
  sched_getaffinity(0, sizeof allowed, &allowed);
  if (argc > 1) {
    fire_and_leave_cpu(1);
    fire_and_leave_cpu(2);
    return 0;
  }
  setlinebuf(stdout);
  puts("ready");
  for (char verb[8]; scanf("%7s %ld", verb, &steps) == 2; printf("%d\n", CPU_COUNT(&used))) {
    next_step = 0;
    if (!strcmp(verb, "relay")) run_threads(relay);
    if (!strcmp(verb, "race")) run_threads(race);
    if (!strcmp(verb, "spawn")) spawn(argv[0]);
    for (long number = 0; !strcmp(verb, "stay") && number < steps; number++) {
      STAP_PROBE3(roam, step, 0L, number, &letters[kLongText]);
    }
  }
}
