// Prints `ready`, then obeys one command a line. Most of them end it. A thread that is about to
// fault prints its id and the address.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "markers.h"

SEMAPHORE(dies, call__entry);
SEMAPHORE(dies, call__return);

#define KEPT __attribute__((noipa))
static volatile int sink;
static sigjmp_buf recovery;

KEPT static void say_where(const void* address) { printf("%d %p\n", gettid(), address); }

KEPT static void write_to(char* address) {
  say_where(address);
  *(volatile char*)address = 1;
}

KEPT static void* wild(void* unused) {
  FIRE(dies, call__entry, 7);
  write_to((char*)0x1234);
  FIRE(dies, call__return, 7);
  return unused;
}

KEPT static int overflow(int depth) {
  volatile char frame[256];
  frame[0] = (char)depth;
  return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

KEPT static void give_up(void) {
  if (!sink) abort();
}

static void recover(int number) { siglongjmp(recovery, number); }

static void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
  sink++;
}

static void go_on(int number) { sink = number; }

static void handle(int number, void (*handler)(int)) {
  static char own_stack[1 << 16];
  sigaltstack(&(stack_t){own_stack, 0, sizeof(own_stack)}, NULL);
  // A flood of signals that may nest would overflow that stack.
  const int flags = SA_ONSTACK | SA_RESTART | (handler == go_on ? 0 : SA_NODEFER);
  sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

KEPT static void fault_harmlessly(int count) {
  handle(SIGSEGV, recover);
  for (volatile int i = 0; i < count; i++) {
    if (!sigsetjmp(recovery, 0)) *(volatile int*)(long)(sink + 8) = 1;
  }
  signal(SIGSEGV, SIG_DFL);
}

// Neighbours differ in their protection, so that the kernel cannot join them.
static void map_many(int count) {
  while (count-- > 0)
    mmap(NULL, 1, count % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
}

KEPT static void obey(const char* verb, const char* word) {
  pthread_t thread;
  if (!strcmp(verb, "wild")) wild(NULL);
  if (!strcmp(verb, "thread") && !pthread_create(&thread, NULL, wild, NULL))
    pthread_join(thread, NULL);
  if (!strcmp(verb, "readonly")) write_to(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0));
  if (!strcmp(verb, "bus")) write_to(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, memfd_create("", 0), 0));
  if (!strcmp(verb, "overflow")) sink = overflow(0);
  if (!strcmp(verb, "abort")) give_up();
  if (!strcmp(verb, "library")) ((void (*)(void))dlsym(dlopen(word, RTLD_NOW), "crash"))();
  if (!strcmp(verb, "harmless")) fault_harmlessly(atoi(word));
  if (!strcmp(verb, "reraise")) handle(atoi(word), raise_again);
  if (!strcmp(verb, "survive")) handle(atoi(word), go_on);
  if (!strcmp(verb, "default")) signal(atoi(word), SIG_DFL);
  if (!strcmp(verb, "alarm")) ualarm(1, 0), pause();
  if (!strcmp(verb, "map")) map_many(atoi(word));
  if (!strcmp(verb, "open")) FIRE(dies, call__entry, 7);
  for (int left = strcmp(verb, "grow") ? 0 : atoi(word); left > 0; left--) {
    mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_POPULATE, -1, 0);
  }
  puts("done");
}

int main(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
  setlinebuf(stdout);
  puts("ready");
  for (char line[512]; fgets(line, sizeof(line), stdin);) {
    char verb[16] = "", word[256] = "";
    sscanf(line, "%15s %255s", verb, word);
    obey(verb, word);
  }
  return 0;
}
