// Where hits come fast, a slot remembers short texts from a read-only mapping of the executable.
// That saves a read for each.
//
// What it knows holds for one process, while that changes none of its mappings, and for 10 ms at
// most, since a write through /proc/PID/mem shows only when the mapping is looked at again. The
// kernel counts changes of mappings from Linux 6.4; before that, nothing is remembered.
#pragma once

#include "shared/common.h"

#define LITERALS 8
#define LITERAL_WORDS 6
#define LITERAL_LIFE_NS 10000000
#define BEFORE_CODE (1 << 28)  // lld puts constants there

struct literal {
  __u64 address;
  __u64 size;  // with the NUL
  __u64 words[LITERAL_WORDS];
};

struct literals {
  __u64 lowest, highest;  // addresses that can be a literal's
  __u64 until_ns;
  __u32 changes, reads;
  __u64 file;        // the executable's
  __u64 start, end;  // of the mapping that has the texts; `end` is 0 until one is known
  struct literal texts[LITERALS];
};

// Reads a text to the end of the payload, and returns what bpf_probe_read_user_str does.
int read_literal(__u32 slot, __u64 address, __u32 changes);  // literals.bpf.c

static __always_inline struct mm_struct___before_6_14* as_older(struct mm_struct* mm) {
  return (void*)mm;
}

// Call it whenever the slot serves another process or program.
static __always_inline void forget_literals(struct literals* known) {
  struct mm_struct* mm = bpf_get_current_task_btf()->mm;
  const bool counts_changes = bpf_core_field_exists(mm->mm_lock_seq.sequence) ||
                              bpf_core_field_exists(as_older(mm)->mm_lock_seq);
  known->lowest = mm->start_code > BEFORE_CODE ? mm->start_code - BEFORE_CODE : 1;
  known->highest = counts_changes ? mm->start_data : 0;
  known->until_ns = 0;
}

static __always_inline __u32 changes_of_mappings(void) {
  struct mm_struct* mm = bpf_get_current_task_btf()->mm;
  if (bpf_core_field_exists(mm->mm_lock_seq.sequence)) return mm->mm_lock_seq.sequence;
  return bpf_core_field_exists(as_older(mm)->mm_lock_seq) ? as_older(mm)->mm_lock_seq : 0;
}

static __always_inline bool still_hold(const struct literals* known, __u32 changes, __u64 time) {
  return known->changes == changes && time < known->until_ns;
}

static __always_inline struct literal* place_of_literal(struct literals* known, __u64 address) {
  return &known->texts[at_most(address * 0x9e3779b97f4a7c15 >> 61, LITERALS - 1)];
}

static __always_inline void copy_literal_words(__u64* to, const __u64* from) {
#pragma unroll
  for (int i = 0; i < LITERAL_WORDS; i++) WRITE_ONCE(to[i], from[i]);
}
