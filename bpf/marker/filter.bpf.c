// --where and --rate-limit.
#include "hit.h"

#define SECOND 1000000000ULL

SPEC_MAP(struct wire_filter) filters SEC(".maps");

// By marker: the current second in the upper half, and its hits in the lower.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, WIRE_MARKERS);
  __type(key, __u32);
  __type(value, __u64);
} rates SEC(".maps");

struct comparison {
  struct hit* hit;
  const char *text, *wanted;
};

static long compare_byte(__u32 index, struct comparison* comparison) {
  if (comparison->text[index % WIRE_TEXT] == comparison->wanted[index % WIRE_TEXT]) return 0;
  comparison->hit->differs = 1;
  return 1;
}

// Returns a wire_outcome, or 0 if the argument has no value.
static __always_inline int compare(struct hit* hit, const struct wire_condition* condition) {
  if (condition->arg >= WIRE_ARGS || hit->header.unreadable >> condition->arg & 1) return 0;
  if (condition->comparison <= WIRE_UNSIGNED) {
    const __u64 value = hit->values[at_most(condition->arg, WIRE_ARGS - 1)];
    if (value == condition->value) return WIRE_EQUAL;
    const bool less = condition->comparison == WIRE_SIGNED ? (__s64)value < (__s64)condition->value
                                                           : value < condition->value;
    return less ? WIRE_LESS : WIRE_GREATER;
  }
  const __u32* word = text_of(hit, condition->arg);
  if (*word >= WIRE_NULL) return 0;
  if (condition->comparison == WIRE_WHOLE_TEXT ? *word != condition->value
                                               : (*word & WIRE_LENGTH_MASK) < condition->value) {
    return WIRE_LESS;
  }
  struct comparison comparison = {hit, (const char*)(word + 1), condition->text};
  hit->differs = 0;
  bpf_loop(condition->value, compare_byte, &comparison, 0);
  return READ_ONCE(hit->differs) ? WIRE_LESS : WIRE_EQUAL;
}

__noinline int condition_holds(__u32 slot, const struct wire_condition* condition) {
  struct hit* hit = hit_in(slot);
  return hit && condition && (compare(hit, condition) & condition->outcomes);
}

__noinline int passes_filter(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  const struct wire_filter* filter = find_by_spec(&filters, &hit->header.detail);
  if (!filter) return 0;
  for (__u64 i = 0; i < WIRE_CONDITIONS && i < filter->count; i++) {
    if (!condition_holds(slot, &filter->conditions[i])) return 0;
  }
  return 1;
}

__noinline int within_rate(__u32 marker) {
  __u64* rate = bpf_map_lookup_elem(&rates, &marker);
  if (!rate) return 0;
  const __u64 second = bpf_ktime_get_boot_ns() / SECOND;
  const __u64 seen = READ_ONCE(*rate);
  if (seen >> 32 < second) __sync_val_compare_and_swap(rate, seen, second << 32);
  // Over the limit the counter is only read, so a flood does not bounce it between CPUs.
  if ((__u32)READ_ONCE(*rate) >= shared.rate_limit) return 0;
  return (__u32)__sync_fetch_and_add(rate, 1) < shared.rate_limit;
}
