// --where and --rate-limit.
#include "filter.h"

SPEC_MAP(struct wire_filter) filters SEC(".maps");

// By marker: the current second in the upper half, and its hits in the lower.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, WIRE_MARKERS);
  __type(key, __u32);
  __type(value, __u64);
} rates SEC(".maps");

#define PLACES_A_ROUND 32

// Whether the condition's text is at this offset of the workspace.
__noinline int has_text_at(__u32 slot, const struct wire_condition* condition, __u64 offset) {
  struct hit* hit = hit_in(slot);
  if (!hit || !condition) return 0;
  const __u64* words = words_at(hit, offset);
  for (__u64 i = 0; i < WIRE_TEXT / 8 && 8 * i < condition->value; i++) {
    if (!begin_alike(words[i], condition->words[i], condition->value - 8 * i)) return 0;
  }
  return 1;
}

struct search {
  struct hit* hit;
  const struct wire_condition* condition;
};

// Tries the next places from `scan.at` to `scan.end`, and stays at one that has the text.
static long search_round(__u32 round, struct search* search) {
  struct hit* hit = search->hit;
  const struct wire_condition* condition = search->condition;
  const __u64 mask = condition->value >= 8 ? ~0ULL : (1ULL << 8 * condition->value) - 1;
  const char* text = (const char*)words_at(hit, hit->scan.at);
  const __u64 places = hit->scan.end - hit->scan.at;
  for (__u64 i = 0; i < PLACES_A_ROUND && i < places; i++) {
    if ((*(const __u64*)(text + i) & mask) != condition->words[0]) continue;
    if (has_text_at(hit->slot, condition, hit->scan.at + i)) {
      hit->scan.at += i;
      return 1;
    }
  }
  hit->scan.at += PLACES_A_ROUND;
  return 0;
}

// Whether the condition's text begins at one of the first `places` bytes from `offset`.
__noinline int contains_text(__u32 slot, const struct wire_condition* condition, __u64 offset,
                             __u64 places) {
  struct search search = {hit_in(slot), condition};
  if (!search.hit || !condition) return 0;
  search.hit->scan.at = offset;
  search.hit->scan.end = offset + places;
  bpf_loop((places + PLACES_A_ROUND - 1) / PLACES_A_ROUND, search_round, &search, 0);
  return READ_ONCE(search.hit->scan.at) < search.hit->scan.end;
}

// Returns a wire_outcome, or 0 if the argument has no value.
static __always_inline int compare(struct hit* hit, const struct wire_condition* condition,
                                   __u64 arg) {
  if (hit->header.unreadable >> arg & 1) return 0;
  if (condition->comparison <= WIRE_UNSIGNED) {
    return compare_numbers(hit->values[at_most(arg, WIRE_ARGS - 1)], condition->value,
                           condition->comparison == WIRE_SIGNED);
  }
  const __u32 word = *text_of(hit, arg);
  if (word >= WIRE_NULL) return 0;
  const __u64 length = word & WIRE_LENGTH_MASK;
  if (condition->comparison == WIRE_WHOLE_TEXT ? word != condition->value
                                               : length < condition->value) {
    return WIRE_LESS;
  }
  const __u64 offset = offset_of_text(hit, arg);
  const int found = condition->comparison == WIRE_TEXT_PART
                        ? contains_text(hit->slot, condition, offset, length - condition->value + 1)
                        : has_text_at(hit->slot, condition, offset);
  return found ? WIRE_EQUAL : WIRE_LESS;
}

// Returns the next step, or a wire_verdict.
__noinline int take_step(__u32 slot, const struct wire_filter* filter, __u64 position) {
  struct hit* hit = hit_in(slot);
  if (!hit || !filter) return WIRE_FAILS;
  const struct wire_step* step = &filter->steps[at_most(position, WIRE_STEPS - 1)];
  const __u64 number = at_most(step->condition, WIRE_CONDITIONS - 1);
  if (step->arg < WIRE_ARGS) {
    const struct wire_condition* condition = &filter->conditions[number];
    return compare(hit, condition, step->arg) & condition->outcomes ? step->if_true
                                                                    : step->if_false;
  }
  if (step->arg == WIRE_REMEMBERS) hit->open.held |= 1 << number;
  return hit->open.held >> number & 1 ? step->if_true : step->if_false;
}

__noinline int passes_filter(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  const struct wire_filter* filter = find_by_spec(&filters, &hit->header.detail);
  if (!filter) return 0;
  __u32 next = filter->first;
  for (int i = 0; i < WIRE_STEPS && next < WIRE_STEPS; i++) next = take_step(slot, filter, next);
  return next == WIRE_PASSES;
}

__noinline int within_rate(__u32 marker) {
  __u64* rate = bpf_map_lookup_elem(&rates, &marker);
  return rate && take_from_rate(rate);
}
