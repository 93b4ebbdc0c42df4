// Functions with awkward arguments and returns. Each word on the command line, or else each line of
// input, runs one of the scenes at the end.
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <unistd.h>

// No compiler looks into a weak function from its callers.
#define OPAQUE __attribute__((weak))

enum colour { red = -1, green, blue };
struct peer {
  short port;
  char host[16];
};
struct request {
  int id;
  const char* path;
  struct peer peer;
  struct request* next;
  union {
    long size;
    double weight;
  };
  unsigned flag : 1;
};
struct point {
  int x, y;
};

volatile long sink;

OPAQUE int greet(const char* name, int times) { return sink = (long)strlen(name) * times; }

OPAQUE const char* pick(enum colour colour, bool loud, unsigned char level) {
  sink = level;
  return colour == red && loud ? "RED" : NULL;
}

OPAQUE long many(long a, int b, double skipped, short c, long d, long e, long f, long g, int h,
                 const char* last) {
  return sink = a + b + (long)skipped + c + d + e + f + g + h + last[0];
}

OPAQUE int handle(struct request* request, struct point at) {
  sink = (long)request;
  STAP_PROBE2(test, handling, request, at.x);
  return at.x - at.y;
}

OPAQUE long factorial(long n) {
  if (n <= 1) return 1;
  const long rest = factorial(n - 1);
  sink = rest;
  return n * rest;
}

static __attribute__((noinline)) int finish(int n) {
  usleep(20000);
  return sink = n + 1;
}
OPAQUE int forward(int n) { return finish(n * 2); }
OPAQUE int forward_far(const char* name) { return unsetenv(name); }

static __attribute__((noinline)) int is_odd(unsigned n);
static __attribute__((noinline)) int is_even(unsigned n) { return n == 0 ? 1 : is_odd(n - 1); }
static int is_odd(unsigned n) { return n == 0 ? 0 : is_even(n - 1); }

OPAQUE int dispatch(int n) {
  switch (n) {
    case 0: return sink + 10;
    case 1: return sink * 21;
    case 2: return sink - 32;
    case 3: return sink ^ 43;
    case 4: return sink | 54;
    case 5: return sink << 6;
    default: return -1;
  }
}

static jmp_buf landing;
OPAQUE int descend(int depth) {
  if (depth == 0) longjmp(landing, 1);
  if (depth == 2 && setjmp(landing)) return 20;
  const int below = descend(depth - 1);
  sink = below;
  return below + 1;
}

OPAQUE void quit_thread(int code) { pthread_exit((void*)(long)code); }
static void* quit_at_once(void* unused) {
  quit_thread(5);
  return unused;
}

int twice(int n) { return n * 2; }
int other_name(int n) __attribute__((alias("twice")));
static int (*volatile twice_by_pointer)(int) = twice;

// Its first instruction is the head of a loop.
long count_down(long n);
__asm__(
    ".text\n.globl count_down\n.type count_down, @function\ncount_down:\n"
#ifdef __x86_64__
    "dec %rdi\n jnz count_down\n mov $7, %eax\n ret\n"
#else
    "subs x0, x0, 1\n b.ne count_down\n mov x0, 7\n ret\n"
#endif
    ".size count_down, . - count_down");

static int add_slowly(int a, int b) { return sink = a + b; }
static int add_quickly(int a, int b) { return a + b; }
__attribute__((used)) static int (*choose_add(void))(int, int) {
  return sink != 0 ? add_slowly : add_quickly;
}
int add(int a, int b) __attribute__((ifunc("choose_add")));

// Any system call but these kills the process.
static void confine(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) {
    exit(3);
  }
}

static void play(const char* scene) {
  if (!strcmp(scene, "greet")) {
    greet("world", -3);
    pick(red, true, 200);
    pick(blue, false, 0);
  } else if (!strcmp(scene, "many")) {
    many(1L << 40, -2, 0.5, -3, 4, 5, 6, -7, -8, "nine");
  } else if (!strcmp(scene, "handle")) {
    struct request second = {.id = -2, .path = "/second"};
    struct request first = {1, "/first", {443, "example"}, &second, {1L << 33}, 1};
    handle(&first, (struct point){3, -4});
    handle(&second, (struct point){5, 6});
    handle((struct request*)8, (struct point){0, 0});
  } else if (!strcmp(scene, "factorial")) {
    factorial(5);
  } else if (!strcmp(scene, "tails")) {
    forward(20);
    sink = finish(sink);
    forward_far("1");
    sink = is_even(sink - 37);
  } else if (!strcmp(scene, "switch")) {
    sink = 1;
    for (int n = 0; n < 7; ++n) dispatch(n);
  } else if (!strcmp(scene, "longjmp")) {
    descend(3);
  } else if (!strcmp(scene, "thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, quit_at_once, NULL);
    pthread_join(thread, NULL);
  } else if (!strcmp(scene, "twice")) {
    sink = twice((int)sink) + twice_by_pointer(21);
  } else if (!strcmp(scene, "loop")) {
    sink = count_down(4) + count_down(1) + count_down(2);
  } else if (!strcmp(scene, "ifunc")) {
    sink = add(2, 3);
  } else if (!strcmp(scene, "seccomp")) {
    confine();
    _exit(factorial(3) != 6);
  }
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) play(argv[i]);
  if (argc > 1) return 0;
  setlinebuf(stdout);
  puts("ready");
  for (char line[64]; scanf("%63s", line) == 1; puts("done")) play(line);
}
