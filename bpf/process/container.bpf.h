// Whether a process is in one of the containers that the rules list.
#pragma once

#include "process.h"

#define ID_DIGITS 64
#define COMPARED_DIGITS 16
#define CONMON_LEAD 0x636f6e6d6f6e2d00     // "conmon-", with a byte shifted in after it
#define SERVICE_ENDING 0x2e73657276696365  // ".service"

// Takes one byte of the cgroup's path, or its end. It finds what target::container_id_in does.
static long seek_container_id(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  const struct text* text = &work->texts[WIRE_CGROUP];
  typeof(work->container)* state = &work->container;
  const __u32 at = text->begin + step;
  const __u8 byte = at < text->end ? text->bytes[at & TEXT_MASK] : 0;
  if (state->recent == SERVICE_ENDING && (!byte || byte == '/')) state->has_candidate = 0;
  state->recent = state->recent << 8 | byte;
  if ((byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'f')) {
    if (state->run++ < COMPARED_DIGITS) {
      state->digits = state->digits << 4 | (byte <= '9' ? byte - '0' : byte - 'a' + 10);
    }
    return 0;
  }
  if (state->run == ID_DIGITS && state->lead << 8 != CONMON_LEAD) {
    state->candidate = state->digits;
    state->has_candidate = 1;
  }
  if (state->has_candidate && (!byte || byte == '/')) {
    state->id = state->candidate;
    state->is_found = 1;
    state->has_candidate = 0;
  }
  state->run = 0;
  state->lead = state->recent;
  return !byte;
}

static long apply_container_rule(__u32 index, struct workspace** context) {
  struct workspace* work = *context;
  const struct wire_container* rule = &active_rules()->containers[index % WIRE_CONTAINERS];
  if (work->container.id >> (rule->shift & 63) != rule->digits) return 0;
  work->subject.is_selected = 1;
  mark_matched(work, rule->selector);
  return 0;
}

// The cgroup's whole path must have been read. Sets `subject.is_selected` on a match.
__noinline int match_container(struct workspace* work) {
  if (!work) return 0;
  __builtin_memset(&work->container, 0, sizeof(work->container));
  struct workspace* context = work;
  bpf_loop(2 * WIRE_PATH, seek_container_id, &context, 0);
  if (!READ_ONCE(work->container.is_found)) return 0;
  bpf_loop(active_rules()->container_count, apply_container_rule, &context, 0);
  return 0;
}
