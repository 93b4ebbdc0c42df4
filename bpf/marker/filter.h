// The comparisons of --where, and its gate. The rest is in filter.bpf.c.
#pragma once

#include "arguments.h"
#include "shared/filter_wire.h"

// Whether the words are equal in the first `bytes` bytes, which may be more than they have.
static __always_inline bool begin_alike(__u64 one, __u64 other, __u64 bytes) {
  return bytes >= 8 ? one == other : ((one ^ other) & ((1ULL << 8 * bytes) - 1)) == 0;
}

static __always_inline enum wire_outcome compare_numbers(__u64 one, __u64 other, bool is_signed) {
  if (one == other) return WIRE_EQUAL;
  return (is_signed ? (__s64)one < (__s64)other : one < other) ? WIRE_LESS : WIRE_GREATER;
}

// It needs only the hit's registers. A text that it cannot read at once is left to the filter.
static __always_inline bool is_stopped_at_gate(struct hit* hit, const struct wire_spec* spec) {
  const struct wire_gate* gate = &spec->gate;
  if (gate->kind == WIRE_NO_GATE) return false;
  const struct wire_arg* arg = &spec->args[at_most(gate->arg, WIRE_ARGS - 1)];
  const __u64 value = narrowed(sum_of(hit, arg), arg);
  if (gate->kind != WIRE_TEXT_GATE) {
    return compare_numbers(value, gate->words[0], gate->kind == WIRE_SIGNED_GATE) & gate->rejects;
  }
  const __u64* words = (void*)hit->window;
  if (bpf_probe_read_user(hit->window, sizeof(gate->words), (void*)value)) return false;
  const bool alike = begin_alike(words[0], gate->words[0], gate->length) &&
                     (gate->length <= 8 || begin_alike(words[1], gate->words[1], gate->length - 8));
  return (alike ? WIRE_EQUAL : WIRE_LESS) & gate->rejects;
}
