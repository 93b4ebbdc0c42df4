// What the programs of bpf/hold/ share with the thread that holds a command.
#pragma once

#include <linux/types.h>

// The one entry of `hold_state`.
struct hold_state {
  __s32 holder;         // the thread that is the ptrace tracer; 0 while there is none
  __u32 generation;     // of the entries in `hold_plain` that count
  __u32 at_relocation;  // also stop a thread that makes memory read-only
  __u32 ns_in_a_jiffy;
};

// A file with its present content.
struct hold_file {
  __u64 inode, number, size, changed_ns;
};

// What an exec or an mmap brings: a program and its loader, or a library alone.
struct hold_code {
  struct hold_file file, loader;
  __u64 generation;
};

enum hold_cause {
  HOLD_NO_CAUSE,
  HOLD_PLAIN_EXEC,      // of code that is in `hold_plain`
  HOLD_EXEC,            // of any other
  HOLD_MAPPING,         // the thread has mapped code from a file that is not in `hold_plain`
  HOLD_CHANGE,          // it has made memory executable or read-only, or has moved some
  HOLD_UNTRACED_CLONE,  // it has started a helper that is about to ptrace it
  HOLD_REFUSED_PTRACE,  // its call of ptrace has failed with EPERM
  HOLD_INTERRUPTION,    // a signal has woken it
};

// Why a thread stops next. It is in `hold_notes`, by the thread's id, until the holder takes it.
struct hold_note {
  __u32 cause;
  __s32 signal;  // that the program has raised to make it stop, or 0
  __s64 call;    // the system call that it is in
  __u64 arguments[5];
  __u64 deadline_ns;  // of an interrupted wait, in boot time; 0 if it has none
  struct hold_code code;
};
