// Fires unwind:here by the way that each argument, or else each line of input, names. For each it
// prints the return addresses above that function, as the C++ runtime's own unwinder finds them.
#define _GNU_SOURCE
#include <err.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sdt.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
#define INLINE static inline __attribute__((always_inline))
// After a call, this keeps it from being a tail call.
#define STAY() __asm__ volatile("" ::: "memory")

static int quiet;

FRAME void here(void) {
  STAP_PROBE(unwind, here);
  if (quiet) return;
  void* addresses[256];
  const int count = backtrace(addresses, 256);
  for (int i = 1; i < count; i++) printf("%p ", addresses[i]);
}

FRAME int compare(const void* one, const void* other) {
  here();
  return one != other;
}

FRAME void sort(void) {
  char pair[] = "ab";
  qsort(pair, 2, 1, compare);
  STAY();
}

FRAME void* in_thread(void* unused) {
  sort();
  STAY();
  return unused;
}

static sigjmp_buf back;

FRAME void on_fault(int number) {
  here();
  siglongjmp(back, number);
}

// Its first instruction faults, so the address before that is another function's.
FRAME int load(volatile int* nowhere) { return *nowhere; }

FRAME void fault(int flags) {
  static char own[1 << 16];
  static int* volatile nowhere;
  sigaltstack(&(stack_t){.ss_sp = own, .ss_size = sizeof own}, NULL);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = flags}, NULL);
  if (!sigsetjmp(back, 1)) load(nowhere);
  STAY();
}

INLINE void inner(void) {
  here();  // the line in inner
  STAY();
}

INLINE void outer(void) {
  inner();  // the line in outer
}

FRAME void inlining(void) {
  outer();  // the line in inlining
}

FRAME void large(int depth) {
  char buffer[100000];
  __asm__ volatile("" : : "r"(buffer) : "memory");
  depth > 1 ? large(depth - 1) : here();
  STAY();
}

// It has to align its stack, and to find its arguments afterwards.
FRAME void aligned(int size, long a, long b, long c, long d, long e, long f, long g, long h) {
  _Alignas(64) char fixed[64];
  char* more = __builtin_alloca(size);
  __asm__ volatile("" : : "r"(fixed), "r"(more) : "memory");
  large(1);
  __asm__ volatile("" : : "r"(a + b + c + d + e + f + g + h));
}

// The stack ends where memory does.
FRAME void in_coroutine(void) {
  const size_t size = 1 << 16;
  char* stack = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack + size, size, PROT_NONE);
  ucontext_t ours, its;
  getcontext(&its);
  its.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  its.uc_link = &ours;
  makecontext(&its, sort, 0);
  swapcontext(&ours, &its);
}

// These two have a marker as their first instruction, and only the second has an unwind table.
void bare_entry(void), entry(void);
#define MARKED_FUNCTION(name, begin, end)                                                         \
  __asm__(".text\n.type " #name ", %function\n" #name ":\n" begin STAP_PROBE_ASM_TEXT "ret\n" end \
          ".size " #name ", . - " #name "\n")
#define STAP_PROBE_ASM_TEXT                                                             \
  "990: nop\n.pushsection .note.stapsdt, \"\", \"note\"\n.balign 4\n"                   \
  ".4byte 8, 994f - 993f, 3\n.asciz \"stapsdt\"\n993: .8byte 990b, _.stapsdt.base, 0\n" \
  ".asciz \"unwind\", \"here\", \"\"\n994: .balign 4\n.popsection\n"
MARKED_FUNCTION(bare_entry, "", "");
MARKED_FUNCTION(entry, ".cfi_startproc\n", ".cfi_endproc\n");

// Makes a function with a frame pointer that calls its argument, and runs it. With a `name` it
// writes that to the perf map first. It prints where the function is.
FRAME void jit(const char* name) {
#ifdef __x86_64__
  static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
  static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
  static char* memory;
  if (!memory) {
    memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(memory, code, sizeof code);
    __builtin___clear_cache(memory, memory + sizeof code);
  }
  if (*name) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE* map = fopen(path, "a");
    if (!map) err(1, "%s", path);
    fprintf(map, "%lx %zx %s\n", (unsigned long)memory, sizeof code, name + 1);
    fclose(map);
  }
  quiet = 1;
  ((void (*)(void (*)(void)))memory)(inlining);
  quiet = 0;
  printf("%p", memory);
}

FRAME void burst(int count) {
  quiet = 1;
  while (count-- > 0) large(1);
  quiet = 0;
}

FRAME void obey(const char* way) {
  pthread_t thread;
  static volatile int one = 1;
  if (!strcmp(way, "libc")) sort();
  if (!strcmp(way, "thread") && !pthread_create(&thread, NULL, in_thread, NULL)) {
    pthread_join(thread, NULL);
  }
  if (!strcmp(way, "signal")) fault(0);
  if (!strcmp(way, "altstack")) fault(SA_ONSTACK);
  if (!strcmp(way, "inlined")) inlining();
  if (!strcmp(way, "large")) large(one + 4);
  if (!strcmp(way, "aligned")) aligned(one, one, one, one, one, one, one, one, one);
  if (!strcmp(way, "coroutine")) in_coroutine();
  if (!strcmp(way, "entry")) entry();
  if (!strcmp(way, "bare_entry")) bare_entry();
  if (!strncmp(way, "jit", 3)) jit(way + 3);
  if (!strncmp(way, "burst ", 6)) burst(atoi(way + 6));
  // For a process that has a mount namespace of its own.
  if (!strcmp(way, "own_tmp") && mount("none", "/tmp", "tmpfs", 0, NULL)) err(1, "mount");
  puts("");
  fflush(stdout);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) obey(argv[i]);
  if (argc > 1) return 0;
  puts("ready");
  fflush(stdout);
  for (char line[256]; fgets(line, sizeof line, stdin);) obey(strtok(line, "\n"));
  return 0;
}
