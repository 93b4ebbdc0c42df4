// --stats, as the marker program counts it.
//
// Every table has two sides. Hits count on the one that the tracer has chosen. The tracer switches
// sides, waits for the hits that are still counting, and then empties the old side. So each count
// is taken exactly once, and the kernel keeps a key only from one switch to the next.
#pragma once

#include "wire.h"

// NOLINTBEGIN: this header is C

enum wire_stats_limit {
  WIRE_BUCKETS = 168,              // four for each power of two
  WIRE_COUNTS = 1 + WIRE_BUCKETS,  // a marker's hits or unfinished spans, then the buckets
  WIRE_CELL_COUNTS = 13,           // with these sizes an entry fills the 192 bytes that it is given
  WIRE_CHUNK_BYTES = 116,
};

// What has no key, or no room for its key, by twice its series plus its side. Without spans it ends
// after the first count.
struct wire_totals {
  __u64 sum, sum_ns;
  __u64 counts[WIRE_COUNTS];
};

// One group of a key's counts. Most keys have durations in only one or two groups.
struct wire_cell {
  __u64 sum, sum_ns;
  __u64 counts[WIRE_CELL_COUNTS];
};

// A key has only the digest of a text. The text itself is kept once, in chunks.
struct wire_chunk_key {
  __u64 digest;
  __u32 side, index;
};

struct wire_chunk {
  __u32 length_word;  // of the whole text
  char bytes[WIRE_CHUNK_BYTES];
};

// Mapped into the tracer.
struct wire_rows_state {
  // Written by the tracer.
  __u64 seed;  // of digests
  __u32 side;
  __u32 padding[13];

  // The entries of each side.
  __u32 cells[2], chunks[2];
};

// A claim's `busy` from before its hit reads the side. The hit does not sleep after that.
enum { WIRE_COUNTING = 2 };

// NOLINTEND
