// What a hit in an Erlang VM keeps in its slot, and the steps that beam*.bpf.c take for it.
#pragma once

#include "shared/kernel.h"

#include "shared/beam_wire.h"

struct beam_table {
  __u32 slots, cache_lines;  // 0 unless they are verified
};

// The VM of the hit's process.
struct beam_vm {
  struct wire_beam_layout layout;  // its flags are 0 if the tracer has not told of it
  // If ids depend on its tables. They are read once for each run of hits of one process.
  struct beam_table processes, ports;
  __u32 tgid, incarnation;  // of that process; 0 if they must be read again
};

struct beam_hit {
  struct beam_vm vm;
  __u64 data;      // the driver's own pointer for the port
  __u64 function;  // the address of the callback
  __u64 found;     // the one that a search has found so far
  __u32 slot_in_entry, is_ambiguous;
};

// A text as a record has it, while it is being made.
#define LONGEST_SPELT 64
struct spelt_text {
  __u32 length;
  char bytes[LONGEST_SPELT];
};

static __always_inline void append_letter(struct spelt_text* text, char letter) {
  text->bytes[text->length++ % LONGEST_SPELT] = letter;
}

struct hit;

// beam.bpf.c
// Sets `beam.vm` and the wire_beam_registers. Returns false if the hit is to be ignored.
int read_beam_registers(__u32 slot);

// beam_ids.bpf.c
int append_beam_number(struct spelt_text* text, __u64 number);
// Writes a pid or a port's id at the end of the payload, and returns its length word.
int spell_beam_id(__u32 slot, __u64 term);
