// Each slot remembers short texts from the constant part of the executable, which saves a read.
//
// They hold while the process changes none of its mappings. The kernel counts those changes from
// Linux 6.4; before that, nothing is remembered.
#pragma once

#include "shared/common.h"

#define LITERALS 8
#define LITERAL_WORDS 6

struct literal {
  __u64 address;
  __u64 size;  // with the NUL
  __u64 words[LITERAL_WORDS];
};

struct literals {
  __u64 version;
  __u32 tgid;
  __u32 is_constant;  // the mapping from `start` to `end`, which has all the texts
  __u64 start, end;
  struct literal texts[LITERALS];
};

// Reads a text to the end of the payload, and returns what bpf_probe_read_user_str does.
int read_literal(__u32 slot, __u64 address, __u64 version);  // literals.bpf.c

// Changes with the process's program and mappings. 0 if the address cannot be a literal's.
static __always_inline __u64 version_of_literals(__u64 address, __u32 incarnation) {
  struct mm_struct* mm = bpf_get_current_task_btf()->mm;
  struct mm_struct___before_6_14* older = (void*)mm;
  __u64 changes;
  if (address < mm->start_code || address >= mm->start_data) return 0;
  if (bpf_core_field_exists(mm->mm_lock_seq.sequence)) {
    changes = mm->mm_lock_seq.sequence;
  } else if (bpf_core_field_exists(older->mm_lock_seq)) {
    changes = (__u32)older->mm_lock_seq;
  } else {
    return 0;
  }
  return changes << 32 | incarnation;
}

static __always_inline struct literal* place_of_literal(struct literals* known, __u64 address) {
  return &known->texts[at_most(address * 0x9e3779b97f4a7c15 >> 61, LITERALS - 1)];
}

static __always_inline void copy_literal_words(__u64* to, const __u64* from) {
#pragma unroll
  for (int i = 0; i < LITERAL_WORDS; i++) WRITE_ONCE(to[i], from[i]);
}
