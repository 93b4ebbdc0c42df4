// --stats: adds a hit to its row. stats_wire.h has the design, and stats_keys.bpf.c makes the row.
#include "hit.h"

struct wire_rows_state rows_state __attribute__((aligned(64))) = {};

// The tracer makes the entries, and sets the sizes.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct wire_totals));
} totals SEC(".maps");

// The tracer cuts the keys to the values that --by has.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(struct wire_row_key));
  __uint(value_size, sizeof(struct wire_cell));
} cells SEC(".maps");

static struct wire_cell empty_cell;

// Null if the row has no key, or there is no room for it.
static __always_inline struct wire_cell* find_cell(struct hit* hit, __u64 group) {
  struct wire_row_key* key = &hit->open.row.key;
  if (!settings.most_cells || !wire_is_keyed(key)) return 0;
  key->side = hit->side;
  key->group = group;
  struct wire_cell* cell = bpf_map_lookup_elem(&cells, key);
  if (cell) return cell;
  __u32* used = &rows_state.cells[hit->side & 1];
  if (READ_ONCE(*used) >= settings.most_cells) return 0;
  if (!bpf_map_update_elem(&cells, key, &empty_cell, BPF_NOEXIST)) __sync_fetch_and_add(used, 1);
  return bpf_map_lookup_elem(&cells, key);
}

__noinline int bucket_of(__u64 duration) {
  if (duration < 4) return duration;
  __u64 power = 0;
#pragma unroll
  for (__u64 step = 32; step > 0; step /= 2) {
    if (duration >> (power + step)) power += step;
  }
  return at_most((power - 1) * 4 + (duration >> (power - 2) & 3), WIRE_BUCKETS - 1);
}

// `sums` is the start of a wire_cell or of wire_totals.
static __always_inline void add(struct wire_cell* sums, __u64* count, __u64 sum, __u64 duration) {
  __sync_fetch_and_add(count, 1);
  if (sum) __sync_fetch_and_add(&sums->sum, sum);
  if (duration) __sync_fetch_and_add(&sums->sum_ns, duration);
}

// Adds to the row `open.row`. A duration of 0 is a plain marker, or a span that is unfinished.
__noinline int add_to_row(__u32 slot, __u64 duration, __u32 unfinished) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  if (unfinished) hit->open.row.sum = 0;
  const __u64 position = settings.spans && duration ? 1 + (__u32)bucket_of(duration) : 0;
  struct wire_cell* cell = find_cell(hit, position / WIRE_CELL_COUNTS);
  if (cell) {
    const __u64 within =
        settings.spans ? at_most(position % WIRE_CELL_COUNTS, WIRE_CELL_COUNTS - 1) : 0;
    add(cell, &cell->counts[within], hit->open.row.sum, duration);
    return 0;
  }
  const __u32 key = 2 * hit->open.row.key.series + hit->side;
  struct wire_totals* rest = bpf_map_lookup_elem(&totals, &key);
  if (!rest) return 0;
  const __u64 within = settings.spans ? at_most(position, WIRE_COUNTS - 1) : 0;
  add((struct wire_cell*)rest, &rest->counts[within], hit->open.row.sum, duration);
  return 0;
}
