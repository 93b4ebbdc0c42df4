// The workspace of the marker program, and the steps of handling a hit.
//
// The program sleeps and is preempted. From Linux 6.13 a frame of 64 bytes or more moves to a
// per-CPU stack, where that is unsafe. So all state lives in the workspace, and no function here
// may have a frame of more than 48 bytes.
#pragma once

#include "beam.h"
#include "io.h"
#include "literals.h"
#include "shared/batch_wire.h"
#include "shared/common.h"
#include "shared/stack_wire.h"
#include "shared/stats_wire.h"
#include "shared/user_stack.h"

#define PAYLOAD_FOR(longest_text) (sizeof(struct wire_span) + WIRE_ARGS * ((longest_text) + 8))
#define LONGEST_PAYLOAD PAYLOAD_FOR(settings.max_string)

// Texts on the stack are fetched in one read, if they are short and lie this close together.
#define WINDOW 1024
#define SHORT_TEXT 64

struct hit {
  __u64 registers[WIRE_LAST_REGISTER + 1];
  __u64 values[WIRE_ARGS];
  __u32 text_at[WIRE_ARGS];  // where each text's length word is in the payload
  __u32 used;                // bytes of payload
  __u32 slot;
  __u32 incarnation;
  __u32 differs;
  __u64 census;           // when the process in `header` was looked up
  __u64 thread;           // in a pid namespace: the thread whose id is in `header`
  __u64 frame[2];         // as on the stack: the caller's frame pointer, then the return address
  __u64 word;             // the last that was read of a call's frame
  __u64 lowest, highest;  // addresses of texts on the stack; equal if there is no window
  char window[WINDOW];
  struct literals literals;
  struct wire_span_key key;
  struct wire_open_span open;
  struct {
    __u32 at, end;  // offsets in the workspace
  } scan;           // of a text that is being searched, digested or stored
  __u64 side;       // of the tables of statistics
  struct wire_chunk_key chunk_key;
  struct wire_chunk chunk;
  struct beam_hit beam;
  struct io_hit io;

  struct wire_frame frame_of_record;
  struct wire_header header;
  char payload[];  // extends into the rest of the slot
};
_Static_assert(sizeof(struct hit) + sizeof(struct wire_span) + WIRE_TEXT <= WIRE_HIT_WORKSPACE,
               "hit");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, 1);
} marker_slots SEC(".maps") __weak;

// A holder for a hash by spec, which the tracer makes when it has a first entry: kernel/spec_map.h.
#define SPEC_MAP(type_of_value)                      \
  struct {                                           \
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);        \
    __uint(max_entries, 1);                          \
    __type(key, __u32);                              \
    __array(                                         \
        values, struct {                             \
          __uint(type, BPF_MAP_TYPE_HASH);           \
          __uint(map_flags, BPF_F_NO_PREALLOC);      \
          __uint(max_entries, 1);                    \
          __uint(key_size, sizeof(__u32));           \
          __uint(value_size, sizeof(type_of_value)); \
        });                                          \
  }

static __always_inline void* find_by_spec(void* holder, const __u32* id) {
  __u32 only = 0;
  void* hash = bpf_map_lookup_elem(holder, &only);
  return hash ? bpf_map_lookup_elem(hash, id) : NULL;
}

SPEC_MAP(struct wire_spec) specs SEC(".maps") __weak;

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, struct wire_span_key);
  __type(value, struct wire_open_span);
} open_spans SEC(".maps") __weak;

// What became of a hit: one of these, or the wire_stage at which it was lost.
// One that neither begins nor ends a call of its function is IGNORED, and is not counted at all.
enum outcome { SENT = WIRE_STAGES, FILTERED, COUNTED, IGNORED };

int follow_operand(struct hit* hit, const struct wire_arg* arg, __u64 position);  // memory.bpf.c

// These take the number of the slot, since a global function sees no more of it than its type.
int read_marker_text(__u32 slot, const struct wire_arg* arg, __u64 position);  // memory.bpf.c
int read_text_slowly(__u32 slot, __u64 address);                               // memory.bpf.c
int append_stack(__u32 slot);                                                  // stack.bpf.c
int passes_filter(__u32 slot);                                                 // filter.bpf.c
int within_rate(__u32 marker);                                                 // filter.bpf.c
int fill_row(__u32 slot, __u32 is_new);                        // stats_keys.bpf.c: into `open.row`
int digest_text(__u32 slot, __u64 offset, __u32 length_word);  // stats_keys.bpf.c
int add_to_row(__u32 slot, __u64 duration, __u32 unfinished);  // stats.bpf.c
int is_step_of_call(__u32 slot);                               // calls.bpf.c
int is_call_open(__u32 slot);                                  // spans.bpf.c
int start_span(__u32 slot);                                    // spans.bpf.c
int end_span(__u32 slot);                                      // spans.bpf.c
int end_span_at_key(__u32 slot, __u32 wanted);                 // spans.bpf.c
int give_up_span(__u32 slot);                                  // spans.bpf.c
int make_span_key(__u32 slot, const struct wire_spec* spec);   // spans.bpf.c
int begins_statement(__u32 slot, const struct wire_spec* spec);  // statements.bpf.c
int follow_statement(__u32 slot, const struct wire_spec* spec);  // statements.bpf.c
int count_other_hit(__u32 marker, __u32 outcome);                // marker.bpf.c

static __always_inline struct hit* hit_in(__u32 slot) {
  return bpf_map_lookup_elem(&marker_slots, &slot);
}

static __always_inline struct wire_spec* find_spec(const __u32* id) {
  __u64 index = *id;
  OPAQUE(index);
  return index < WIRE_QUICK_SPECS ? &shared.specs[index] : find_by_spec(&specs, id);
}

static __always_inline struct wire_spec* spec_of(struct hit* hit) {
  return find_spec(&hit->header.detail);
}

static __always_inline __u32 length_word(__u64 length) {
  return length > settings.max_string ? settings.max_string | WIRE_TRUNCATED : length;
}

static __always_inline char* payload_at(struct hit* hit, __u32 offset) {
  const __u64 longest_text = settings.max_string;
  return hit->payload + at_most(offset, PAYLOAD_FOR(longest_text) - longest_text);
}

// The length word of a text argument; its bytes follow.
static __always_inline __u32* text_of(struct hit* hit, __u32 arg) {
  return (__u32*)payload_at(hit, hit->text_at[at_most(arg, WIRE_ARGS - 1)]);
}

static __always_inline __u64 offset_of_text(struct hit* hit, __u32 arg) {
  return offsetof(struct hit, payload) + hit->text_at[at_most(arg, WIRE_ARGS - 1)] + sizeof(__u32);
}

// WIRE_TEXT bytes can be read at any offset of the workspace.
static __always_inline const __u64* words_at(struct hit* hit, __u64 offset) {
  return (void*)hit + at_most(offset, offsetof(struct hit, payload) + LONGEST_PAYLOAD);
}

// Whether --where keeps the hit. A span's end must have its start's `open.held`.
static __always_inline bool is_wanted(__u32 slot, const struct wire_spec* spec) {
  return !settings.filters || !(spec->flags & WIRE_HAS_FILTER) || passes_filter(slot);
}

extern struct wire_rows_state rows_state;

// The exchange orders the two, so that the tracer either sees the claim or has its switch seen.
static __always_inline void begin_counting(struct hit* hit) {
  const __u32 claim = (settings.process_slots + hit->slot) % WIRE_SLOTS;
  __sync_lock_test_and_set(&shared.claims[claim].busy, WIRE_COUNTING);
  hit->side = READ_ONCE(rows_state.side);
}
