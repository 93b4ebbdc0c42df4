// --by and --sum: the values that choose a hit's row, and the texts among them.
#include "hit.h"

#define ALREADY_THERE (-17)  // EEXIST
#define MOST_CGROUP_LEVELS 32
#define LONGEST_CGROUP_NAME 128

// The tracer sets the size.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1);
  __type(key, struct wire_chunk_key);
  __type(value, struct wire_chunk);
} chunks SEC(".maps");

// The word is stirred on its own first, so that no change of a few bits can undo an earlier one.
static __always_inline __u64 mixed(__u64 digest, __u64 word) {
  word *= 0x9e3779b97f4a7c15;
  digest = (digest ^ word ^ word >> 32) * 0xd6e8feb86659fd93;
  return digest ^ digest >> 29;
}

static long digest_round(__u32 round, struct hit** workspace) {
  struct hit* hit = *workspace;
  const __u64* words = words_at(hit, hit->scan.at);
  __u64 left = hit->scan.end - hit->scan.at;
  __u64 digest = hit->chunk_key.digest;
  for (__u64 i = 0; i < WIRE_TEXT / 8; i++, left -= 8) {
    OPAQUE(left);
    if (left < 8) {
      hit->chunk_key.digest = mixed(digest, words[i] & ((1ULL << 8 * left) - 1));
      return 1;
    }
    digest = mixed(digest, words[i]);
  }
  hit->chunk_key.digest = digest;
  hit->scan.at += WIRE_TEXT;
  return 0;
}

// Leaves the digest of the text at `offset` of the workspace in `chunk_key.digest`.
__noinline int digest_text(__u32 slot, __u64 offset, __u32 length_word) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  hit->scan.at = offset;
  hit->scan.end = offset + (length_word & WIRE_LENGTH_MASK);
  hit->chunk_key.digest = mixed(rows_state.seed, length_word);
  bpf_loop((length_word & WIRE_LENGTH_MASK) / WIRE_TEXT + 1, digest_round, &hit, 0);
  return 0;
}

// From the last chunk to the first, so that a text is whole once its first chunk is there. Each
// round that succeeds counts `chunk_key.index` down.
static long store_chunk(__u32 round, struct hit** workspace) {
  struct hit* hit = *workspace;
  hit->chunk_key.index--;
  bpf_probe_read_kernel(hit->chunk.bytes, WIRE_CHUNK_BYTES,
                        words_at(hit, hit->scan.at + hit->chunk_key.index * WIRE_CHUNK_BYTES));
  const int error = bpf_map_update_elem(&chunks, &hit->chunk_key, &hit->chunk, BPF_NOEXIST);
  if (!error) __sync_fetch_and_add(&rows_state.chunks[hit->side & 1], 1);
  if (!error || error == ALREADY_THERE) return 0;
  hit->chunk_key.index++;
  return 1;
}

static __always_inline bool is_stored(struct hit* hit) {
  hit->chunk_key.side = hit->side;
  hit->chunk_key.index = 0;
  return bpf_map_lookup_elem(&chunks, &hit->chunk_key);
}

// Stores the text at `offset` of the workspace under `chunk_key.digest`. False if there is no room.
__noinline int store_text(__u32 slot, __u64 offset, __u32 length_word) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  const __u32 count = (length_word & WIRE_LENGTH_MASK) / WIRE_CHUNK_BYTES + 1;
  if (READ_ONCE(rows_state.chunks[hit->side & 1]) + count > settings.most_cells) return 0;
  hit->scan.at = offset;
  hit->chunk.length_word = length_word;
  hit->chunk_key.index = count;
  bpf_loop(count, store_chunk, &hit, 0);
  return READ_ONCE(hit->chunk_key.index) == 0;
}

// These two leave the key's value in `chunk_key.digest`, and return its kind.

__noinline int key_of_text(__u32 slot, __u64 offset, __u32 length_word) {
  struct hit* hit = hit_in(slot);
  if (!hit || length_word >= WIRE_NULL) return WIRE_KEY_NULL;
  digest_text(slot, offset, length_word);
  return is_stored(hit) || store_text(slot, offset, length_word) ? WIRE_KEY_TEXT : WIRE_KEY_NO_ROOM;
}

static __always_inline struct kernfs_node* parent_of_cgroup(struct kernfs_node* node) {
  return bpf_core_field_exists(node->__parent)
             ? BPF_CORE_READ(node, __parent)
             : BPF_CORE_READ((struct kernfs_node___before_6_15*)node, parent);
}

// Appends the name of the cgroup in `word` to the window, with its NUL, and moves to its parent.
static long spell_cgroup(__u32 level, struct hit** workspace) {
  struct hit* hit = *workspace;
  struct kernfs_node* node = (void*)hit->word;
  if (!node || hit->scan.end > WINDOW - LONGEST_CGROUP_NAME) return 1;
  const char* name = BPF_CORE_READ(node, name);
  const long size =
      bpf_probe_read_kernel_str(hit->window + at_most(hit->scan.end, WINDOW - LONGEST_CGROUP_NAME),
                                LONGEST_CGROUP_NAME, name);
  if (size > 0) hit->scan.end += size;
  hit->word = (__u64)parent_of_cgroup(node);
  return 0;
}

// The text is the names from the cgroup up to the root. The tracer finds the container's id in it.
__noinline int key_of_cgroup(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit) return WIRE_KEY_NULL;
  hit->chunk_key.digest = bpf_get_current_cgroup_id();
  if (is_stored(hit)) return WIRE_KEY_CGROUP;
  hit->word = (__u64)bpf_get_current_task_btf()->cgroups->dfl_cgrp->kn;
  hit->scan.end = 0;
  bpf_loop(MOST_CGROUP_LEVELS, spell_cgroup, &hit, 0);
  return store_text(slot, offsetof(struct hit, window), READ_ONCE(hit->scan.end))
             ? WIRE_KEY_CGROUP
             : WIRE_KEY_NO_ROOM;
}

__noinline int length_of_comm(__u32 slot) {
  struct hit* hit = hit_in(slot);
  int length = 0;
  while (hit && length < WIRE_COMM - 1 && hit->header.comm[length]) length++;
  return length;
}

// Sets one value of `open.row`.
__noinline int fill_key(__u32 slot, const struct wire_key* source, __u64 position) {
  struct hit* hit = hit_in(slot);
  if (!hit || !source) return 0;
  int kind = source->kind;
  __u64 value;
  if (source->arg < WIRE_ARGS && hit->header.unreadable >> source->arg & 1) kind = WIRE_KEY_NULL;
  if (kind < WIRE_KEY_TEXT) {
    value = source->arg == WIRE_KEY_PID ? hit->header.pid
                                        : hit->values[at_most(source->arg, WIRE_ARGS - 1)];
    if (kind == WIRE_KEY_BOOLEAN) value = value != 0;
  } else {
    if (kind == WIRE_KEY_CGROUP) {
      kind = key_of_cgroup(slot);
    } else if (source->arg == WIRE_KEY_COMM) {
      kind = key_of_text(slot, offsetof(struct hit, header.comm), length_of_comm(slot));
    } else {
      kind = key_of_text(slot, offset_of_text(hit, source->arg), *text_of(hit, source->arg));
    }
    value = hit->chunk_key.digest;
  }
  position = at_most(position, WIRE_KEYS - 1);
  hit->open.row.key.kinds[position] = kind;
  hit->open.row.key.values[position] = kind == WIRE_KEY_NULL ? 0 : value;
  return 0;
}

// Gives `open.row` what it lacks and this hit has, so that a span's end adds to its start.
__noinline int fill_row(__u32 slot, __u32 is_new) {
  struct hit* hit = hit_in(slot);
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  if (!spec) return 0;
  struct wire_row* row = &hit->open.row;
  if (is_new) *row = (struct wire_row){.key.series = spec->series};
  if (spec->sum.kind > WIRE_KEY_NULL && !row->has_sum &&
      !(hit->header.unreadable >> spec->sum.arg & 1)) {
    row->sum = hit->values[at_most(spec->sum.arg, WIRE_ARGS - 1)];
    row->has_sum = 1;
  }
  if (!settings.most_cells) return 0;
#pragma unroll
  for (int i = 0; i < WIRE_KEYS; i++) {
    if (spec->by[i].kind != WIRE_KEY_ABSENT && row->key.kinds[i] <= WIRE_KEY_NULL)
      fill_key(slot, &spec->by[i], i);
  }
  return 0;
}
