// --spans: pairs each end with its start. Pairing here stays right when the ring loses a record
// or a filter rejects one end. The tracer removes the spans of threads and processes that are gone.
#include "send.h"

// Starts that never end would fill the levels, so deep ones take the place of the oldest.
static __always_inline __u32 wrapped_level(__u32 level) {
  return level ? 1 + (level - 1) % (WIRE_SPAN_LEVELS - 1) : 0;
}

static __always_inline struct wire_span* span_in(struct hit* hit) { return (void*)hit->payload; }

// Whether `key` and `open.caller` are those of an open span.
__noinline int is_call_open(__u32 slot) {
  struct hit* hit = hit_in(slot);
  const struct wire_open_span* open = hit ? bpf_map_lookup_elem(&open_spans, &hit->key) : 0;
  return open && open->caller == hit->open.caller;
}

// Mixes an argument into the digest in `key.owner`.
__noinline int add_to_owner(__u32 slot, __u32 position) {
  struct hit* hit = hit_in(slot);
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  if (!spec) return 0;
  const __u64 arg = at_most(position, WIRE_ARGS - 1);
  __u64 value = hit->header.unreadable >> arg & 1 ? 0 : hit->values[arg];
  if (spec->args[arg].flags & WIRE_ARG_TEXT) {
    digest_text(slot, offset_of_text(hit, arg), *text_of(hit, arg));
    value = hit->chunk_key.digest;
  }
  value = (hit->key.owner ^ value) * 0x9e3779b97f4a7c15;
  hit->key.owner = value ^ value >> 32;
  return 0;
}

// Sets `key` to the outermost level of the hit's owner. A function's call has its key already.
__noinline int make_span_key(__u32 slot, const struct wire_spec* spec) {
  struct hit* hit = hit_in(slot);
  if (!hit || !spec) return 0;
  span_in(hit)->start_ns = 0;
  if (spec->flags & WIRE_IN_CALL) return 0;
  hit->key.owner = spec->key_args[0] ? 0 : hit->header.tid;
  for (__u64 i = 0; i < WIRE_SPAN_KEYS && spec->key_args[i]; i++) {
    add_to_owner(slot, spec->key_args[i] - 1);
  }
  hit->key.tgid = hit->header.tgid;
  hit->key.incarnation = hit->incarnation;
  hit->key.series = spec->series;
  hit->key.level = 0;
  return 0;
}

static __always_inline __u64 process_in_key(struct hit* hit) {
  return (__u64)hit->key.tgid << 32 | hit->key.incarnation;
}

static __always_inline void set_process_in_key(struct hit* hit, __u64 process) {
  hit->key.tgid = process >> 32;
  hit->key.incarnation = process;
}

// For a span that another process may end: an entry without a process says, in `caller`, which one
// began it first. Its end removes that entry, or else the tracer does within two seconds.
__noinline int offer_span(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  hit->open.caller = process_in_key(hit);
  hit->open.start_ns = hit->header.time;
  hit->open.fate = WIRE_FILTERED;
  set_process_in_key(hit, 0);
  bpf_map_update_elem(&open_spans, &hit->key, &hit->open, BPF_NOEXIST);
  set_process_in_key(hit, hit->open.caller);
  return 0;
}

// Moves `key` to the process that offered the span, unless this one has the span open itself.
__noinline int take_offered_span(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  __u64 process = process_in_key(hit);
  const bool has_own = bpf_map_lookup_elem(&open_spans, &hit->key);
  set_process_in_key(hit, 0);
  const struct wire_open_span* offer = bpf_map_lookup_elem(&open_spans, &hit->key);
  if (offer && (!has_own || offer->caller == process)) {
    process = offer->caller;
    bpf_map_delete_elem(&open_spans, &hit->key);
  }
  set_process_in_key(hit, process);
  return 0;
}

// Moves `key` and `open.depth` to the level of a new span. A span that is still open at that level
// counts as unfinished.
static __always_inline void take_level(__u32 slot, struct hit* hit, const struct wire_spec* spec) {
  struct wire_open_span* open = bpf_map_lookup_elem(&open_spans, &hit->key);
  hit->open.depth = 1;
  if (open && (spec->flags & WIRE_NESTS)) {
    hit->open.depth = open->depth++;
    hit->key.level = wrapped_level(hit->open.depth);
    open = bpf_map_lookup_elem(&open_spans, &hit->key);
  }
  if (!open || open->fate != WIRE_KEPT) return;
  span_in(hit)->start_ns = open->start_ns;
  if (settings.stats) {
    bpf_probe_read_kernel(&hit->open.row, sizeof(open->row), &open->row);
    add_to_row(slot, 0, true);
  }
}

#define SPANS_ALWAYS_KEPT 12288  // three quarters of the table

// This lives in the window, which the hit has done with. On the stack it would not do: before Linux
// 6.7 the verifier assumes that a callback runs once, and removes what a larger count leads to.
struct sweep {
  __u64 age;  // first the sum, then the mean
  __u64 count;
  struct wire_header header;  // with `span`, a record
  struct wire_span span;
};

static __always_inline struct sweep* sweep_in(struct hit* hit) { return (void*)hit->window; }

// In units of 1024 ns, so that the sum cannot overflow.
static __always_inline __u64 age_of(struct hit* hit, const struct wire_open_span* open) {
  const __s64 age = hit->header.time - open->start_ns;
  return age < 0 ? 0 : age >> 10;
}

static long add_age(void* map, struct wire_span_key* key, struct wire_open_span* open,
                    __u32* slot) {
  struct hit* hit = hit_in(*slot);
  if (!hit) return 1;
  sweep_in(hit)->age += age_of(hit, open);
  sweep_in(hit)->count++;
  return 0;
}

static long give_up_if_old(void* map, struct wire_span_key* key, struct wire_open_span* open,
                           __u32* slot) {
  struct hit* hit = hit_in(*slot);
  if (!hit || age_of(hit, open) < sweep_in(hit)->age) return 0;
  struct sweep* sweep = sweep_in(hit);
  sweep->header = hit->header;
  sweep->header.type = WIRE_SPAN_DISPLACED;
  sweep->span.key = *key;
  sweep->span.start_ns = open->start_ns;
  const bool is_kept = open->fate == WIRE_KEPT;
  if (settings.stats) bpf_probe_read_kernel(&hit->open.row, sizeof(open->row), &open->row);
  if (bpf_map_delete_elem(&open_spans, &sweep->span.key) || !is_kept) return 0;
  if (settings.stats) {
    add_to_row(*slot, 0, true);
  } else {
    put_in_ring(&sweep->header, sizeof(sweep->header) + sizeof(sweep->span));
  }
  return 0;
}

// The tracer keeps room in the table, but only looks once a second. When a burst of starts has
// filled it, the spans that are older than the mean become unfinished. It overwrites `open.row`.
__noinline int give_up_older_spans(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  struct sweep* sweep = sweep_in(hit);
  sweep->age = sweep->count = 0;
  bpf_for_each_map_elem(&open_spans, add_age, &slot, 0);
  if (sweep->count <= SPANS_ALWAYS_KEPT) return 0;  // another thread has made room
  sweep->age /= sweep->count;
  bpf_for_each_map_elem(&open_spans, give_up_if_old, &slot, 0);
  return 0;
}

// Returns 0 or an error.
static __always_inline long store_span(__u32 slot, struct hit* hit, const struct wire_spec* spec) {
  if (settings.stats) fill_row(slot, true);
  return bpf_map_update_elem(&open_spans, &hit->key, &hit->open, BPF_ANY);
}

__noinline int start_span(__u32 slot) {
  struct hit* hit = hit_in(slot);
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  if (!spec) return WIRE_LOST_SPAN;
  hit->open.held = 0;
  const bool wanted = is_wanted(slot, spec);
  make_span_key(slot, spec);
  if (spec->crosses_processes) offer_span(slot);
  take_level(slot, hit, spec);
  hit->open.start_ns = hit->header.time;
  hit->open.fate = wanted ? WIRE_KEPT : WIRE_FILTERED;
  hit->open.by_thread = !spec->key_args[0] && !(spec->call.flags & WIRE_CALL_IN_GOROUTINE);
  hit->open.statement = spec->statement_step ? WIRE_IS_TENTATIVE : 0;
  hit->open.portals = 0;
  hit->open.ended_ns = 0;
  if (store_span(slot, hit, spec)) {
    give_up_older_spans(slot);
    if (store_span(slot, hit, spec)) return WIRE_LOST_SPAN;
  }
  if (settings.stats) return wanted ? COUNTED : FILTERED;

  span_in(hit)->key = hit->key;
  if (!wanted) {
    if (span_in(hit)->start_ns) {
      hit->header.type = WIRE_SPAN_DISPLACED;
      hit->used = sizeof(struct wire_span);
      send_hit(hit);
    }
    return FILTERED;
  }
  hit->header.type = WIRE_SPAN_START;
  const int outcome = write_hit(slot, hit, spec->marker);
  if (outcome != SENT) {
    struct wire_open_span* open = bpf_map_lookup_elem(&open_spans, &hit->key);
    if (open) open->fate = WIRE_DROPPED;
  }
  return outcome;
}

// Moves the innermost open span from the table to `key` and `open`. False if it is not there.
static __always_inline bool take_innermost(struct hit* hit) {
  struct wire_open_span* open = bpf_map_lookup_elem(&open_spans, &hit->key);
  if (open && open->depth > 1) {
    const __u32 level = --open->depth;
    hit->key.level = wrapped_level(level);
    open = bpf_map_lookup_elem(&open_spans, &hit->key);
    if (open && open->depth != level) return false;
  }
  if (!open) return false;
  hit->open.start_ns = open->start_ns;
  hit->open.fate = open->fate;
  hit->open.held = open->held;
  if (settings.stats) bpf_probe_read_kernel(&hit->open.row, sizeof(open->row), &open->row);
  return bpf_map_delete_elem(&open_spans, &hit->key) == 0;
}

// For a span that has been taken from the table.
static __always_inline int report_end(__u32 slot, struct hit* hit, bool wanted) {
  if (settings.stats) {
    if (!wanted) return FILTERED;
    add_to_row(slot, (hit->header.time - hit->open.start_ns) ?: 1, false);
    return COUNTED;
  }
  span_in(hit)->key = hit->key;
  span_in(hit)->start_ns = hit->open.start_ns;
  hit->header.type = wanted ? WIRE_SPAN_END : WIRE_SPAN_CANCEL;
  if (!wanted) hit->used = sizeof(struct wire_span);
  const int outcome = send_hit(hit);
  return wanted ? outcome : FILTERED;
}

static __always_inline bool is_slow(struct hit* hit) {
  return hit->header.time - hit->open.start_ns >= shared.slower_than;
}

__noinline int end_span(__u32 slot) {
  struct hit* hit = hit_in(slot);
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  if (!spec) return WIRE_LOST_SPAN;
  make_span_key(slot, spec);
  if (spec->crosses_processes) take_offered_span(slot);
  if (!take_innermost(hit) || hit->open.fate == WIRE_DROPPED) {
    hit->open.held = -1;  // the start may have been wanted
    return is_wanted(slot, spec) ? WIRE_LOST_SPAN : FILTERED;
  }
  if (hit->open.fate == WIRE_FILTERED) return FILTERED;
  const bool wanted = is_slow(hit) && is_wanted(slot, spec);
  if (settings.stats && wanted && spec->has_row) fill_row(slot, false);
  return report_end(slot, hit, wanted);
}

// These two close the span at `key` as of the hit's time, and take no arguments from the hit.

__noinline int end_span_at_key(__u32 slot, __u32 wanted) {
  struct hit* hit = hit_in(slot);
  if (!hit || !take_innermost(hit) || hit->open.fate == WIRE_DROPPED) {
    return wanted ? WIRE_LOST_SPAN : FILTERED;
  }
  if (hit->open.fate == WIRE_FILTERED) return FILTERED;
  hit->used = sizeof(struct wire_span);
  return report_end(slot, hit, wanted && is_slow(hit));
}

__noinline int give_up_span(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit || !take_innermost(hit) || hit->open.fate != WIRE_KEPT) return 0;
  if (settings.stats) return add_to_row(slot, 0, true);
  span_in(hit)->key = hit->key;
  span_in(hit)->start_ns = hit->open.start_ns;
  hit->header.type = WIRE_SPAN_DISPLACED;
  hit->used = sizeof(struct wire_span);
  return send_hit(hit);
}
