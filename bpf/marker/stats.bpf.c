// --stats: rows of counts and histograms.
#include "hit.h"

// The tracer makes each series' row for "other" keys, and sets the sizes.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(struct wire_row_key));
  __uint(value_size, sizeof(struct wire_row));
} rows SEC(".maps");

static struct wire_row empty_row;

static __always_inline void clear_key(struct wire_row_key* key) {
  key->kind = WIRE_ROW_OTHER;
  key->length = 0;
  __builtin_memset(key->words, 0, sizeof(key->words));
}

// An argument without a value, and WIRE_NO_ARG, give the key of the "other" row.
__noinline int make_row_key(__u32 slot, __u32 arg) {
  struct hit* hit = hit_in(slot);
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  if (!spec) return 0;
  struct wire_row_key* key = &hit->open.row;
  key->series = spec->series;
  clear_key(key);
  if (arg >= WIRE_ARGS || hit->header.unreadable >> arg & 1) return 0;

  const __u8 flags = spec->args[at_most(arg, WIRE_ARGS - 1)].flags;
  if (flags & WIRE_ARG_UNSUPPORTED) return 0;
  if (!(flags & WIRE_ARG_TEXT)) {
    key->words[0] = hit->values[at_most(arg, WIRE_ARGS - 1)];
    key->kind = flags & WIRE_ARG_SIGNED ? WIRE_ROW_SIGNED : WIRE_ROW_UNSIGNED;
    return 0;
  }
  const __u32* word = text_of(hit, arg);
  if (*word >= WIRE_NULL) return 0;
  key->kind = *word > WIRE_TEXT ? WIRE_ROW_CUT : WIRE_ROW_TEXT;
  key->length = at_most(*word & WIRE_LENGTH_MASK, WIRE_TEXT);
  bpf_probe_read_kernel(key->words, at_most(key->length, WIRE_TEXT), word + 1);
  return 0;
}

static __always_inline struct wire_row* find_row(struct wire_row_key* key) {
  struct wire_row* row = bpf_map_lookup_elem(&rows, key);
  if (row) return row;
  if (READ_ONCE(shared.keys_used) < settings.max_keys) {
    if (__sync_fetch_and_add(&shared.keys_used, 1) >= settings.max_keys ||
        bpf_map_update_elem(&rows, key, &empty_row, BPF_NOEXIST) != 0) {
      __sync_fetch_and_add(&shared.keys_used, -1);
    }
    row = bpf_map_lookup_elem(&rows, key);
    if (row) return row;
  }
  clear_key(key);
  return bpf_map_lookup_elem(&rows, key);
}

__noinline int bucket_of(__u64 duration) {
  if (duration < 4) return duration;
  __u64 power = 0;
#pragma unroll
  for (__u64 step = 32; step > 0; step /= 2) {
    if (duration >> (power + step)) power += step;
  }
  return (power - 1) * 4 + (duration >> (power - 2) & 3);
}

// Adds to the row `open.row`. A duration of 0 is a plain marker.
__noinline int add_to_row(__u32 slot, __u64 duration, __u32 unfinished) {
  struct hit* hit = hit_in(slot);
  struct wire_row* row = hit ? find_row(&hit->open.row) : 0;
  if (!row) return 0;
  if (settings.spans && unfinished) {
    __sync_fetch_and_add(&row->unfinished, 1);
  } else if (settings.spans && duration) {
    __sync_fetch_and_add(&row->sum_ns, duration);
    __sync_fetch_and_add(&row->buckets[at_most((__u32)bucket_of(duration), WIRE_BUCKETS - 1)], 1);
  } else {
    __sync_fetch_and_add(&row->count, 1);
  }
  return 0;
}
