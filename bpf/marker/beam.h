// What a hit in an Erlang VM keeps in its slot, and the steps that beam*.bpf.c take for it.
#pragma once

#include "shared/kernel.h"

#include "shared/beam_wire.h"

// The VM of the process that last had a hit in the slot.
struct beam_vm {
  __u32 tgid, incarnation;  // 0 if it must be looked up again
  struct wire_beam_layout layout;
  __u32 process_slots, port_slots;  // of its tables, if ids depend on them and they are verified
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
int find_beam_vm(struct hit* hit);  // returns whether `beam.vm.layout` is the process's
// Sets the wire_beam_registers. Returns false if the hit is to be ignored.
int read_beam_registers(__u32 slot);

// beam_ids.bpf.c
int append_beam_number(struct spelt_text* text, __u64 number);
// Writes a pid or a port's id at the end of the payload, and returns its length word.
int spell_beam_id(__u32 slot, __u64 term);
