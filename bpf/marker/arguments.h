// Evaluating a hit's operands into its record. Reads that may fault are in memory.bpf.c.
#pragma once

#include "hit.h"

#define RED_ZONE 128
#define NEAR_STACK 4096

static __always_inline __u64 sum_of(struct hit* hit, const struct wire_arg* arg) {
  return hit->registers[at_most(arg->base, WIRE_LAST_REGISTER)] + arg->displacement;
}

// An operand with a size that no register has. As text it is its own bytes, not an address.
static __always_inline bool is_wide(const struct wire_arg* arg) {
  return arg->size > 8 || arg->size & (arg->size - 1);
}

static __always_inline __u64 narrowed(__u64 value, const struct wire_arg* arg) {
  const __u64 spare_bits = 64 - 8 * arg->size;
  value <<= spare_bits;
  return arg->flags & WIRE_ARG_SIGNED ? (__s64)value >> spare_bits : value >> spare_bits;
}

// The fast path, for a spec that `is_plain`. It leaves `values` unset.
static __always_inline void capture_plain_arguments(struct hit* hit, const struct wire_spec* spec) {
  const __u64 count = spec->arg_count;
  hit->used = count * sizeof(__u64);
  for (__u64 i = 0; i < WIRE_ARGS && i < count; i++) {
    ((__u64*)hit->payload)[i] = narrowed(sum_of(hit, &spec->args[i]), &spec->args[i]);
  }
}

static __always_inline void evaluate(struct hit* hit, const struct wire_arg* arg, __u64 position) {
  __u64 value = sum_of(hit, arg);
  if (arg->flags & WIRE_ARG_INDIRECT) {
    hit->values[position] = value;
    follow_operand(hit, arg, position);
    if (is_wide(arg)) return;
    value = hit->values[position];
  }
  hit->values[position] = narrowed(value >> arg->right_shift, arg);
}

// The window is the part of the stack that holds texts. It is fetched in one read.
static __always_inline void widen_window(struct hit* hit, __u64 address) {
  if (address - hit->registers[STACK_POINTER] + RED_ZONE > NEAR_STACK) return;
  if (address < hit->lowest) hit->lowest = address;
  if (address > hit->highest) hit->highest = address;
}

static __always_inline void read_window(struct hit* hit) {
  __u64 span = hit->highest - hit->lowest;
  OPAQUE(span);
  if (settings.max_string < SHORT_TEXT || hit->highest <= hit->lowest ||
      span > WINDOW - SHORT_TEXT ||
      bpf_probe_read_user(hit->window, span + SHORT_TEXT, (void*)hit->lowest)) {
    hit->lowest = hit->highest = 0;
  }
}

// Returns what bpf_probe_read_user_str would, or 0 if the text is not within the window.
static __always_inline long copy_from_window(struct hit* hit, char* to, __u64 address) {
  const __u64 ones = 0x0101010101010101;
  if (address < hit->lowest || address > hit->highest || !address) return 0;
  const char* from = hit->window + at_most(address - hit->lowest, WINDOW - SHORT_TEXT);
  __u64 at = 0, zeros;
  do {
    if (at == SHORT_TEXT) return 0;
    const __u64 word = *(__u64*)(to + at) = *(const __u64*)(from + at);
    zeros = (word - ones) & ~word & ones << 7;
    at += 8;
    OPAQUE(at);
  } while (!zeros);
  // A one in each byte up to the first NUL, summed in the top byte.
  return at - 8 + ((((zeros - 1) & ~zeros & ones) * ones) >> 56);
}

// Returns what bpf_probe_read_user_str would, or 0 if the text is not in the executable.
static __always_inline long copy_from_literals(struct hit* hit, char* to, __u64 address) {
  if (address >= hit->literals.highest || address < hit->literals.lowest) return 0;
  const __u32 changes = changes_of_mappings();
  const struct literal* literal = place_of_literal(&hit->literals, address);
  if (literal->address != address || !still_hold(&hit->literals, changes, hit->header.time)) {
    return read_literal(hit->slot, address, changes);
  }
  copy_literal_words((__u64*)to, literal->words);
  return literal->size;
}

static __always_inline void append_marker_text(struct hit* hit, const struct wire_arg* arg,
                                               __u64 position) {
  hit->text_at[position] = hit->used;
  long size = 0;
  if (arg->flags & WIRE_ARG_TERMINATED) {
    char* text = payload_at(hit, hit->used) + sizeof(__u32);
    if (settings.max_string >= SHORT_TEXT) {
      size = copy_from_window(hit, text, hit->values[position])
                 ?: copy_from_literals(hit, text, hit->values[position]);
    }
    // One byte more than is kept tells a text that fits from one that does not.
    if (!size)
      size = bpf_probe_read_user_str(text, settings.max_string + 2, (void*)hit->values[position]);
  }
  const __u32 word = size > 0 && !hit->header.unreadable
                         ? length_word(size - 1)
                         : read_marker_text(hit->slot, arg, position);
  *(__u32*)payload_at(hit, hit->used) = word;
  hit->used += sizeof(__u32) + (word & WIRE_LENGTH_MASK);
}

// `hit` is opaque in each round, or clang would work out the addresses of its members beforehand
// and keep them on the stack, which must stay small. The caller goes on with the result, the same
// pointer, so that it need not keep its own copy meanwhile.
static __always_inline struct hit* capture_arguments(struct hit* hit,
                                                     const struct wire_spec* spec) {
  // Numbers first: a text's length can be a later argument.
  hit->lowest = -1;
  hit->highest = 0;
  for (__u64 i = 0; i < WIRE_ARGS && i < spec->arg_count; i++) {
    OPAQUE(hit);
    evaluate(hit, &spec->args[i], i);
    if (spec->args[i].flags & WIRE_ARG_TERMINATED) widen_window(hit, hit->values[i]);
  }
  read_window(hit);
  for (__u64 i = 0; i < WIRE_ARGS && i < spec->arg_count; i++) {
    OPAQUE(hit);
    if (spec->args[i].flags & WIRE_ARG_TEXT) {
      append_marker_text(hit, &spec->args[i], i);
    } else {
      *(__u64*)payload_at(hit, hit->used) = hit->values[i];
      hit->used += sizeof(__u64);
    }
  }
  return hit;
}
