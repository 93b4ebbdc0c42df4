// Reads of the target's memory that may have to wait for a page.
#include "arguments.h"

// Copies a wide operand to `to`, which has room for `size` bytes and for at least 16. `value` is
// its address, or else its lower half. Returns 0 or an error.
static __always_inline long copy_wide(struct hit* hit, const struct wire_arg* arg, __u64 value,
                                      __u64* to, __u64 size) {
  if (arg->flags & WIRE_ARG_MEMORY) return bpf_copy_from_user(to, size, (void*)value);
  to[0] = value;
  to[1] = arg->index < WIRE_REGISTERS ? hit->registers[at_most(arg->index, WIRE_REGISTERS)]
                                      : (__s64)value >> 63;
  return 0;
}

// An integer of 16 bytes has a value only if 64 bits can hold it.
__noinline int shorten_integer(struct hit* hit, const struct wire_arg* arg, __u64 position) {
  if (!hit || !arg || position >= WIRE_ARGS) return 0;
  __u64* halves = hit->frame;
  if (copy_wide(hit, arg, hit->values[position], halves, sizeof(hit->frame)) ||
      halves[1] != (arg->flags & WIRE_ARG_SIGNED ? (__s64)halves[0] >> 63 : 0)) {
    hit->header.unreadable |= 1 << position;
  }
  hit->values[position] = halves[0];
  return 0;
}

// Follows an expression's pointers, from the address in `values[position]`. Returns 0 or an error.
__noinline int follow_hops(__u32 slot, const struct wire_arg* arg, __u64 position) {
  struct hit* hit = hit_in(slot);
  if (!hit || !arg || position >= WIRE_ARGS) return -1;
  const struct wire_spec* spec = spec_of(hit);
  if (!spec) return -1;
  __u64* value = &hit->values[position];
  const __s32* hops = spec->hops[position];
#pragma unroll
  for (int i = 0; i < WIRE_HOPS; i++) {
    if (i >= arg->hop_count) break;
    if (bpf_copy_from_user(value, sizeof(*value), (void*)*value)) return -1;
    *value += hops[i];
  }
  return 0;
}

// `values[position]` holds the base plus the displacement.
__noinline int follow_operand(struct hit* hit, const struct wire_arg* arg, __u64 position) {
  if (!hit || !arg || position >= WIRE_ARGS) return 0;
  __u64 index = hit->registers[at_most(arg->index, WIRE_REGISTERS)];
  if (arg->flags & WIRE_ARG_INDEX_U32) index = (__u32)index;
  if (arg->flags & WIRE_ARG_INDEX_S32) index = (__s64)(index << 32) >> 32;
  __u64* value = &hit->values[position];
  if (!is_wide(arg) || arg->flags & WIRE_ARG_MEMORY) *value += index << arg->scale_shift;
  if (is_wide(arg)) return arg->flags & WIRE_ARG_TEXT ? 0 : shorten_integer(hit, arg, position);
  if ((arg->hop_count && follow_hops(hit->slot, arg, position)) ||
      ((arg->flags & WIRE_ARG_MEMORY) &&
       bpf_copy_from_user(value, at_most(arg->size, 8), (void*)*value))) {
    hit->header.unreadable |= 1 << position;
  }
  return 0;
}

// Reading a string cannot fault a page in, but copying a byte can. Pages are touched one by one,
// so that none beyond the string's end is. Returns what bpf_probe_read_user_str does.
__noinline int read_text_slowly(__u32 slot, __u64 address) {
  struct hit* hit = hit_in(slot);
  if (!hit) return -1;
  __u64 page = address;
  for (__u32 i = 0; i < settings.max_string / SMALLEST_PAGE + 2; i++) {
    if (bpf_copy_from_user(&hit->differs, 1, (void*)page)) break;
    const int size = bpf_probe_read_user_str(payload_at(hit, hit->used) + sizeof(__u32),
                                             settings.max_string + 2, (void*)address);
    if (size >= 0) return size ?: 1;  // Linux 6.1 gives 0 for an empty string
    page = (page | (SMALLEST_PAGE - 1)) + 1;
  }
  return -1;
}

static __always_inline int copy_literal(struct hit* hit, __u64 position) {
  const struct wire_spec* spec = spec_of(hit);
  if (!spec) return WIRE_UNREADABLE;
  __builtin_memcpy((__u32*)payload_at(hit, hit->used) + 1, spec->hops[position],
                   sizeof(spec->hops[0]));
  return length_word(hit->values[position]);
}

// Reads a text to the end of the payload, and returns its length word.
__noinline int read_marker_text(__u32 slot, const struct wire_arg* arg, __u64 position) {
  struct hit* hit = hit_in(slot);
  if (!hit || !arg || position >= WIRE_ARGS) return WIRE_UNREADABLE;
  if (hit->header.unreadable >> position & 1 || arg->flags & WIRE_ARG_UNSUPPORTED)
    return WIRE_UNREADABLE;
  const __u64 address = hit->values[position];
  if (is_wide(arg)) {
    void* to = payload_at(hit, hit->used) + sizeof(__u32);
    return copy_wide(hit, arg, address, to, at_most(arg->size, settings.max_string))
               ? WIRE_UNREADABLE
               : length_word(arg->size);
  }
  if (arg->length_arg == WIRE_SPELLS_BEAM_ID) return spell_beam_id(slot, address);
  if (arg->length_arg == WIRE_SPELLS_IO_TEXT) return spell_io_text(slot, address);
  if (arg->length_arg == WIRE_SPELLS_LITERAL) return copy_literal(hit, position);
  if (!address) return arg->is_never_null ? 0 : WIRE_NULL;
  if (arg->flags & WIRE_ARG_TERMINATED) {
    const int size = read_text_slowly(slot, address);
    return size > 0 ? length_word(size - 1) : WIRE_UNREADABLE;
  }
  const __s64 length = hit->values[at_most(arg->length_arg, WIRE_ARGS - 1)];
  if (length < 0 || hit->header.unreadable >> arg->length_arg & 1 ||
      bpf_copy_from_user(payload_at(hit, hit->used) + sizeof(__u32),
                         at_most(length, settings.max_string), (void*)address)) {
    return WIRE_UNREADABLE;
  }
  return length_word(length);
}
