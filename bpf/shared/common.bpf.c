// The shared state, and the search for a free slot.
#include "common.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct wire_settings settings = {};
struct wire_shared shared __attribute__((aligned(64))) = {};

struct slot_search {
  __u32 first, count;
  int found;
};

// From the top down, since the low slots are the CPUs' own.
static long try_slot(__u32 step, struct slot_search* search) {
  const __u32 slot = search->count - 1 - step;
  if (!try_claim(search->first + slot)) return 0;
  search->found = slot;
  return 1;
}

__noinline int claim_any_slot(__u32 first, __u32 count) {
  struct slot_search search = {first, count, NO_SLOT};
  bpf_loop(count, try_slot, &search, 0);
  return search.found;
}
