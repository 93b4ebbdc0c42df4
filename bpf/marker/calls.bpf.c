// The sites of functions that need more than a marker does: which call a hit belongs to, and
// whether it begins or ends one at all.
#include "hit.h"

// The entries that a call is about to pass again. A key is that of the call, with the address of
// the entry and its marker for its series, since two markers can have the same entry.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1024);
  __type(key, struct wire_span_key);
  __type(value, __u64);
} passes SEC(".maps");

#if defined(__TARGET_ARCH_x86)
enum { GOROUTINE = 1 };
#elif defined(__TARGET_ARCH_arm64)
enum { GOROUTINE = 28, LINK_REGISTER = 30 };
#endif
#define STACK_TOP_IN_GOROUTINE 8

// 0 if it cannot be read.
static __always_inline __u64 word_at(struct hit* hit, __u64 address) {
  if (bpf_copy_from_user(&hit->word, sizeof(hit->word), (void*)address)) return 0;
  return hit->word;
}

// A call is its thread and the depth of its frame. A goroutine changes threads, and its stack
// moves, so its depth is from the top of that. A frame is used again after a call has been left by
// an exception, and then the return address tells the two apart.
static __always_inline void identify_call(struct hit* hit, const struct wire_spec* spec) {
  const __u64 frame = hit->registers[STACK_POINTER] + spec->call.frame_offset;
  __u64 depth = -frame;
  hit->key.owner = hit->header.tid;
  if (spec->call.flags & WIRE_CALL_IN_GOROUTINE) {
    hit->key.owner = hit->registers[GOROUTINE];
    depth += word_at(hit, hit->key.owner + STACK_TOP_IN_GOROUTINE);
  }
  hit->key.level = depth << 5;
  hit->key.tgid = hit->header.tgid;
  hit->key.incarnation = hit->incarnation;
  // The upper half of a return address can be signed.
#if defined(__TARGET_ARCH_x86)
  hit->open.caller = (__u32)word_at(hit, frame);
#else
  hit->open.caller = (__u32)hit->registers[LINK_REGISTER];
#endif
}

// Sets `key` and `open.caller`. Returns whether the hit is the entry or the end of a call.
__noinline int is_step_of_call(__u32 slot) {
  struct hit* hit = hit_in(slot);
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  if (!spec) return 0;
  const __u64 there = hit->registers[PROGRAM_COUNTER] + spec->call.distance;
  if (spec->call.extent &&
      hit->values[at_most(spec->arg_count - 1, WIRE_ARGS - 1)] - there < spec->call.extent) {
    return 0;
  }
  identify_call(hit, spec);
  hit->key.series = there ^ spec->marker << 18;
  if (spec->call.flags & WIRE_CALL_PASSES) {
    bpf_map_update_elem(&passes, &hit->key, &hit->open.caller, BPF_ANY);
    return 0;
  }
  if (spec->call.flags & (WIRE_CALL_CAN_BE_PASSED | WIRE_CALL_DOES_NOT_PASS)) {
    if (bpf_map_delete_elem(&passes, &hit->key) == 0) return 0;
    if (spec->call.flags & WIRE_CALL_DOES_NOT_PASS) return 0;
  }
  hit->key.series = spec->series;
  hit->key.level += spec->call.variant;  // frames are 8 bytes apart at least
  if (!settings.spans) return 1;
  if (spec->flags & WIRE_ENDS_SPAN) return is_call_open(slot);
  return !(spec->call.flags & WIRE_CALL_CAN_BE_REPEATED) || !is_call_open(slot);
}
