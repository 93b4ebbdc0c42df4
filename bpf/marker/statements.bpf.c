// postgresql:statement: one span from several markers of a backend.
//
// Only statement__status has the text in both protocols. It fires for each Query, Parse, Bind and
// Execute message, and with NULL when the backend has answered. So it alone opens and closes spans,
// and the other markers note in the open span how far the statement has come. An error fires no
// marker of its own in a subtransaction, so work counts as failed until its end is seen.
#include "hit.h"

// A simple query has markers for its start and its end, so it needs no others.
static __always_inline void note_step(struct wire_open_span* open, __u8 step, __u64 time) {
  __u8 state = open->statement;
  if (step == WIRE_QUERY_STARTS) {
    state = WIRE_IS_SIMPLE | WIRE_HAS_FAILED;
    open->ended_ns = 0;
  } else if (state & WIRE_IS_SIMPLE) {
    if (step == WIRE_QUERY_ENDS) {
      state = WIRE_IS_SIMPLE;
      open->ended_ns = time;
    }
  } else if (step == WIRE_PORTAL_STARTS) {
    state = WIRE_HAS_RUN | WIRE_HAS_FAILED;
    open->portals++;
    open->ended_ns = 0;
  } else if (step == WIRE_PORTAL_ENDS && state & WIRE_HAS_RUN) {
    state = WIRE_HAS_RUN;
    open->portals--;
    open->ended_ns = time;
  } else if (step == WIRE_WAIT_STARTS) {
    state = (state & ~WIRE_IS_TENTATIVE) | WIRE_IS_WAITING;
    open->ended_ns = 0;
  } else if (step == WIRE_WAIT_ENDS) {
    state &= ~WIRE_IS_WAITING;
  } else if (step == WIRE_COMMITS || step == WIRE_ABORTS) {
    // ROLLBACK aborts too, but after its portal has run.
    if (step == WIRE_ABORTS && (!(state & WIRE_HAS_RUN) || open->portals)) state |= WIRE_HAS_FAILED;
    open->ended_ns = time;
  }
  open->statement = state;
}

// Closes the span at `key` as of the end of its work: the client's pause since then is no part of
// it. The hit is left as it was, since it may open the next span.
__noinline int close_statement(__u32 slot, __u32 state, __u64 ended_ns) {
  struct hit* hit = hit_in(slot);
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  if (!spec) return 0;
  const __u64 time = hit->header.time;
  const __u32 used = hit->used;
  if (ended_ns) hit->header.time = ended_ns;
  if (state & (WIRE_HAS_FAILED | WIRE_IS_WAITING)) {
    give_up_span(slot);
  } else {
    count_other_hit(spec->marker, end_span_at_key(slot, !(state & WIRE_IS_TENTATIVE)));
  }
  hit->header.time = time;
  hit->used = used;
  return 0;
}

// For the markers without a text. One that fires while no span is open belongs to a statement that
// began before the trace, or to none, and is no loss.
__noinline int follow_statement(__u32 slot, const struct wire_spec* spec) {
  struct hit* hit = hit_in(slot);
  if (!hit || !spec) return 0;
  make_span_key(slot, spec);
  struct wire_open_span* open = bpf_map_lookup_elem(&open_spans, &hit->key);
  if (open) note_step(open, spec->statement_step, hit->header.time);
  return 0;
}

// For statement__status. Returns whether the hit is to open a span, and then sets `open.caller`.
__noinline int begins_statement(__u32 slot, const struct wire_spec* spec) {
  struct hit* hit = hit_in(slot);
  if (!hit || !spec) return 0;
  digest_text(slot, offset_of_text(hit, 0), *text_of(hit, 0));
  hit->open.caller = hit->chunk_key.digest;
  make_span_key(slot, spec);
  const struct wire_open_span* open = bpf_map_lookup_elem(&open_spans, &hit->key);
  if (!open) return hit->values[0] != 0;
  // Parse, Bind and Execute of one text are one statement.
  if (open->caller == hit->open.caller &&
      !(open->statement & (WIRE_IS_SIMPLE | WIRE_HAS_RUN | WIRE_HAS_FAILED))) {
    return 0;
  }
  close_statement(slot, open->statement, open->ended_ns);
  return hit->values[0] != 0;
}
