// Usage: calls with_push|with_endbr
// Calls that function as fast as it can. They are in assembly, so that no compiler changes how they
// begin. Both return their fourth argument.
#include <err.h>
#include <string.h>

#include "workload.h"

#define FUNCTION(name, first)                                           \
  ".text\n.globl " name "\n.type " name ", @function\n" name ": " first \
  "push %rbx\n mov %rcx, %rax\n pop %rbx\n ret\n.size " name ", . - " name "\n"
__asm__(FUNCTION("with_push", "") FUNCTION("with_endbr", "endbr64\n"));
long with_push(long a, long b, long c, long n), with_endbr(long a, long b, long c, long n);

static long (*chosen)(long, long, long, long);

static void call(long count) {
  for (long n = 0; n < count; ++n) chosen(n + 1, n * 3, n ^ 0x55, n);
}

int main(int argc, char** argv) {
  if (argc != 2) errx(2, "usage: calls with_push|with_endbr");
  chosen = strcmp(argv[1], "with_push") == 0 ? with_push : with_endbr;
  return serve(call);
}
