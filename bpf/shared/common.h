// The state and the helpers that all programs use.
#pragma once

#include "kernel.h"
#include "wire.h"

extern const volatile struct wire_settings settings;
extern struct wire_shared shared;

// Where a map is declared with a size of 1, the tracer sets the real size before loading.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 1);
} ring SEC(".maps") __weak;

// By tgid in the initial namespace. Task storage could fail, and is lost when a thread execs.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct wire_target);
} targets SEC(".maps") __weak;

// The wire_target_flag bits of the processes given by pid. Each entry goes when its process ends.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1);
  __type(key, __s32);
  __type(value, __u32);
} named_pids SEC(".maps") __weak;

// `shared.census` counts the entries of `targets`, so that most processes are ruled out without a
// lookup. Each cell is for the tgids with the same low bits. Its lower half is never below the
// number of their entries. Its upper half counts changes to those entries, each after it is made,
// so a copy of an entry is valid for as long as the cell stays the same.
#define CENSUS_CHANGE (1ULL << 32)

static __always_inline __u64 census_of(__u32 tgid) {
  return READ_ONCE(shared.census[tgid % WIRE_CENSUS]);
}

static __always_inline bool may_have_entry(__u64 census) { return (__u32)census != 0; }

static __always_inline void add_to_census(__u32 tgid, __u64 change) {
  __sync_fetch_and_add(&shared.census[tgid % WIRE_CENSUS], change);
}

// `task` is a pointer whose type the verifier knows.
static __always_inline void copy_comm(char* comm, struct task_struct* task) {
  const __u64* words = (const __u64*)task->comm;
  ((__u64*)comm)[0] = words[0];
  ((__u64*)comm)[1] = words[1];
}

// As bpf_ringbuf_query, without the call.
static __always_inline __u64 ring_fill(void) {
  struct bpf_ringbuf_map* map = (void*)&ring;
  OPAQUE(map);
  struct bpf_ringbuf* buffer = map->rb;
  const __u64 consumed = READ_ONCE(buffer->consumer_pos);
  const __s64 fill = READ_ONCE(buffer->producer_pos) - consumed;
  return fill < 0 ? 0 : fill;  // arm64 may read the two in the other order
}

static __always_inline void count_loss(enum wire_stage stage) {
  __sync_fetch_and_add(&shared.lost[stage], 1);
}

// For --rate-limit. `rate` has the current second in its upper half, and its count in the lower.
static __always_inline bool take_from_rate(__u64* rate) {
  const __u64 second = bpf_ktime_get_boot_ns() / 1000000000;
  const __u64 seen = READ_ONCE(*rate);
  if (seen >> 32 < second) __sync_val_compare_and_swap(rate, seen, second << 32);
  // Over the limit the counter is only read, so a flood does not bounce it between CPUs.
  if ((__u32)READ_ONCE(*rate) >= shared.rate_limit) return false;
  return (__u32)__sync_fetch_and_add(rate, 1) < shared.rate_limit;
}

// Programs can be preempted and some sleep, so per-CPU scratch memory is unsafe. Each run claims
// a slot instead, normally its CPU's own. The tracer knows that nothing is in flight when it has
// set `muted` and then finds every claim free, so check `muted` after claiming.
#define NO_SLOT (-1)
int claim_any_slot(__u32 first, __u32 count);

static __always_inline bool try_claim(__u32 index) {
  return __sync_val_compare_and_swap(&shared.claims[index % WIRE_SLOTS].busy, 0, 1) == 0;
}

static __always_inline int claim_slot(__u32 first, __u32 count) {
  const __u32 own = bpf_get_smp_processor_id();
  return own < count && try_claim(first + own) ? own : claim_any_slot(first, count);
}

// A store that other CPUs see after all earlier ones, and before all later ones.
#ifdef __TARGET_ARCH_x86
#define PUBLISH(place, value)      \
  do {                             \
    asm volatile("" ::: "memory"); \
    WRITE_ONCE(place, value);      \
    asm volatile("" ::: "memory"); \
  } while (0)
#else
#define PUBLISH(place, value) __sync_lock_test_and_set(&(place), value)
#endif

static __always_inline void release_slot(__u32 index) {
  PUBLISH(shared.claims[index % WIRE_SLOTS].busy, 0);
}

// A wake-up costs the target more than the breakpoint does. The tracer drains on a timer, and is
// woken only when the ring begins to fill, or after a silence.
static __always_inline __u64 wakeup_flag(__u64 waiting) {
  const __u32 needed = waiting < settings.ring_size / 16 ? WIRE_IDLE : WIRE_DOZING;
  if (READ_ONCE(shared.asleep) < needed) return BPF_RB_NO_WAKEUP;
  WRITE_ONCE(shared.asleep, WIRE_AWAKE);
  return BPF_RB_FORCE_WAKEUP;
}

// The 6.1 verifier allows only a bounded offset from a pointer whose type it knows.
static __always_inline struct upid* number_at_level(struct pid* pid, __u32 level) {
  return FIELD(pid, numbers) + at_most(level, MAX_PID_NS_LEVEL) * bpf_core_type_size(struct upid);
}

// The number of `pid` in the tracer's namespace; 0 if it is outside.
static __always_inline __s32 visible_number(struct pid* pid) {
  const __u32 level = shared.home.pid_level;
  if (!pid || BPF_CORE_READ(pid, level) < level) return 0;
  struct upid* entry = number_at_level(pid, level);
  return (__u64)BPF_CORE_READ(entry, ns) == shared.home.pid_namespace ? BPF_CORE_READ(entry, nr)
                                                                      : 0;
}
