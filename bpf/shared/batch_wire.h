// Batches: how hits reach the tracer without a lock that the CPUs share.
//
// Each CPU's slot collects its records in a batch, and puts that in the ring as one record when it
// is full. The tracer also reads the batches that are still open, so a record never waits for
// later ones. It can thus meet a record twice, and knows it again by its position: the number of
// bytes that the slot had collected before it. src/kernel/record_queue.h restores the order.
//
// The program moves `end` after it has added a record. It moves `start` up to `end` after the batch
// is in the ring, and before it overwrites any of it. So a copy of an open batch is sound if
// `start` is the same before and after.
#pragma once

#include "wire.h"

// NOLINTBEGIN: this header is C

enum wire_batch_limit {
  WIRE_BATCH_BYTES = 8192,
  WIRE_LARGEST_BATCHED = 1024,  // a larger record goes to the ring on its own
  WIRE_COPY_STEP = 32,          // a record is copied in steps, which can overshoot
};

// As in the ring, this comes before each record, and the next begins at a multiple of 8.
struct wire_frame {
  __u32 size, padding;
};

// In the ring, the frames and records follow.
struct wire_batch_header {
  __u16 type, padding;  // WIRE_BATCH, where a wire_header has its type
  __u32 slot;
  __u64 start;  // the position of the first record
};

struct wire_batch {
  __u64 end;
  struct wire_batch_header header;
  char records[WIRE_BATCH_BYTES];
  char beyond[WIRE_LARGEST_BATCHED + 40];  // for the verifier, and to fill a cache line
};
WIRE_SIZE(wire_batch, 9280);

// NOLINTEND
