// Sending parts of the running process's memory ahead of a record.
#pragma once

#include "process.h"

// These programs cannot sleep, so a page that is not resident is left out.
static long send_page(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  struct wire_memory* piece = &work->memory.piece;
  const __u64 in_page = WIRE_MEMORY_STEP - piece->address % WIRE_MEMORY_STEP;
  const __u64 size = at_most(at_most(in_page, piece->left), WIRE_MEMORY_STEP);
  if (!bpf_probe_read_user(work->memory.bytes, size, (void*)piece->address) &&
      !submit_if_room(piece, sizeof(*piece) + size)) {
    return 1;
  }
  piece->address += size;
  piece->left -= size;
  return !READ_ONCE(piece->left);
}

// Of `size` bytes it sends at most `most`, and one empty piece for none. Fill the header first.
__noinline int send_memory(struct workspace* work, __u64 address, __u64 size, __u32 most) {
  if (!work) return 0;
  work->memory.piece.header = work->record.header;
  work->memory.piece.header.type = WIRE_MEMORY;
  work->memory.piece.address = address;
  work->memory.piece.left = size;
  struct workspace* context = work;
  bpf_loop(most / WIRE_MEMORY_STEP + 1, send_page, &context, 0);
  return 0;
}
