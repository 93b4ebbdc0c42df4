// The two ways of a hit into the ring.
#include "send.h"

static __always_inline int empty_into_ring(__u32 slot) {
  struct wire_batch* batch = bpf_map_lookup_elem(&batches, &slot);
  if (!batch || !bytes_in(batch)) return SENT;
  batch->header.type = WIRE_BATCH;
  batch->header.slot = slot;
  const int outcome = put_in_ring(
      &batch->header, sizeof(batch->header) + at_most(bytes_in(batch), WIRE_BATCH_BYTES));
  if (outcome == SENT) PUBLISH(batch->header.start, batch->end);
  return outcome;
}

__noinline int send_batch(__u32 slot) { return empty_into_ring(slot); }

// The batch goes first, since one hit can give two records with the same time.
__noinline int send_alone(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit || empty_into_ring(slot) != SENT) return WIRE_LOST_RING_MARKER;
  const __u64 payload = at_most(hit->used, LONGEST_PAYLOAD + wire_stack_room(settings.stack));
  return put_in_ring(&hit->header, sizeof(hit->header) + payload);
}
