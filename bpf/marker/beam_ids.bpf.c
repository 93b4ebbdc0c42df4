// Spells a pid or a port's id as its VM prints it. That is done here, and not by the tracer, so
// that --where and --by can compare it.
#include "hit.h"

#define TAG_BITS 4
#define PID_TAG 0x3
#define PORT_TAG 0x7
#define NIL 0x3b
#define MOST_DIGITS 20

__noinline int append_beam_number(struct spelt_text* text, __u64 number) {
  if (!text) return 0;
  __u64 rest = number;
  for (int i = 0; i < MOST_DIGITS; i++) {
    text->length++;
    rest /= 10;
    if (!rest) break;
  }
  __u64 at = text->length;
  for (int i = 0; i < MOST_DIGITS; i++) {
    rest = number / 10;
    text->bytes[--at % LONGEST_SPELT] = '0' + number - 10 * rest;
    number = rest;
    if (!number) break;
  }
  return 0;
}

// The low bits of an id are its slot in the table. So that consecutive ids lie in different cache
// lines, the VM has rotated them to get it.
static __always_inline __u64 unrotated(__u64 bits, const struct beam_table* table) {
  const __u64 slot = bits & (table->slots - 1);
  const __u64 in_line = table->slots / table->cache_lines;
  return bits - slot + slot / in_line + slot % in_line * table->cache_lines;
}

__noinline int spell_beam_id(__u32 slot, __u64 term) {
  struct hit* hit = settings.beam ? hit_in(slot) : 0;
  if (!term || term == NIL) return WIRE_NULL;
  const __u64 tag = term % (1 << TAG_BITS);
  if (!hit || (tag != PID_TAG && tag != PORT_TAG)) return WIRE_UNREADABLE;
  const struct beam_vm* vm = &hit->beam.vm;
  if (!(vm->layout.flags & WIRE_BEAM_IS_KNOWN)) return WIRE_UNREADABLE;
  __u64 number = term >> TAG_BITS & ((1ULL << vm->layout.id_bits) - 1);
  if (vm->layout.process_table) {
    const struct beam_table* table = tag == PID_TAG ? &vm->processes : &vm->ports;
    if (!table->slots) return WIRE_UNREADABLE;
    number = unrotated(number, table);
  }

  struct spelt_text* text = (void*)payload_at(hit, hit->used);
  if (tag == PID_TAG) {
    __builtin_memcpy(text->bytes, "<0.", 4);
    text->length = 3;
    append_beam_number(text, number & ((1ULL << vm->layout.pid_number_bits) - 1));
    append_letter(text, '.');
    number >>= vm->layout.pid_number_bits;
  } else {
    __builtin_memcpy(text->bytes, "#Port<0.", 8);
    text->length = 8;
  }
  append_beam_number(text, number);
  append_letter(text, '>');
  return length_word(text->length);
}
