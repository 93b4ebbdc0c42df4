// The last step of a hit: its record goes into the slot's batch, or else straight to the ring.
#pragma once

#include "hit.h"

// By slot, for the CPUs' own. Only the run that has claimed the slot writes its batch.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct wire_batch);
} batches SEC(".maps") __weak;

// These are in send.bpf.c, and return an outcome. A batch that finds no room stays as it is.
int send_batch(__u32 slot);
int send_alone(__u32 slot);

// Markers leave the last quarter of the ring to fork, exec and exit.
static __always_inline int put_in_ring(void* record, __u64 size) {
  const __u64 waiting = ring_fill();
  const __u64 flag = wakeup_flag(waiting);
  if (waiting + size > settings.ring_size / 4 * 3) return WIRE_LOST_RING_MARKER;
  return bpf_ringbuf_output(&ring, record, size, flag) ? WIRE_LOST_RING_MARKER : SENT;
}

static __always_inline __u64 framed_size(struct hit* hit) {
  return (sizeof(hit->frame_of_record) + sizeof(hit->header) + READ_ONCE(hit->used) + 7) & ~7ULL;
}

static __always_inline __u64 bytes_in(struct wire_batch* batch) {
  return READ_ONCE(batch->end) - READ_ONCE(batch->header.start);
}

// The caller has seen to the room.
static __always_inline void add_to_batch(struct wire_batch* batch, struct hit* hit) {
  const __u64 size = framed_size(hit);
  hit->frame_of_record.size = sizeof(hit->header) + hit->used;
  const __u64* from = (void*)&hit->frame_of_record;
  __u64* to = (void*)batch->records + at_most(bytes_in(batch), WIRE_BATCH_BYTES);
  for (__u64 done = 0; done < WIRE_LARGEST_BATCHED && done < size; done += WIRE_COPY_STEP) {
#pragma unroll
    for (int i = 0; i < WIRE_COPY_STEP / 8; i++) WRITE_ONCE(*to++, *from++);
    OPAQUE(done);
  }
  PUBLISH(batch->end, batch->end + size);
}

static __always_inline int send_hit(struct hit* hit) {
  struct wire_batch* batch = bpf_map_lookup_elem(&batches, &hit->slot);
  if (!batch || framed_size(hit) > at_most(settings.batch_size, WIRE_LARGEST_BATCHED)) {
    return send_alone(hit->slot);
  }
  if (bytes_in(batch) + framed_size(hit) > settings.batch_size && send_batch(hit->slot) != SENT) {
    return WIRE_LOST_RING_MARKER;
  }
  add_to_batch(batch, hit);
  if (READ_ONCE(shared.asleep) == WIRE_IDLE) send_batch(hit->slot);  // which wakes the tracer
  return SENT;
}

static __always_inline int write_hit(__u32 slot, struct hit* hit, __u32 marker) {
  if (shared.rate_limit && !within_rate(marker)) {
    return WIRE_LOST_RATE_LIMIT;
  }
  if (settings.stack) append_stack(slot);
  return send_hit(hit);
}
