// A text in the executable that the slot does not remember.
#include "hit.h"

// Looking at the mappings costs as much as many reads, so processes that take turns on a CPU, or
// keep mapping memory, never get that far.
#define READS_BEFORE_LOOKING 64

// Under overlayfs this is not the process's `exe_file`.
static long note_file(struct task_struct* task, struct vm_area_struct* area, struct hit** hit) {
  (*hit)->literals.file = (__u64)area->vm_file;
  return 0;
}

// A mapping has an `anon_vma` once any page of it has been written to. A breakpoint is such a
// write, so constants that share the code's mapping, as on arm64 by default, are never remembered.
static long note_constants(struct task_struct* task, struct vm_area_struct* area,
                           struct hit** hit) {
  struct literals* known = &(*hit)->literals;
  if (area->vm_flags & VM_WRITE || area->anon_vma || (__u64)area->vm_file != known->file) return 0;
  known->start = area->vm_start;
  known->end = area->vm_end;
  return 0;
}

__noinline int read_literal(__u32 slot, __u64 address, __u32 changes) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  struct literals* known = &hit->literals;
  if (!still_hold(known, changes, hit->header.time)) {
#pragma unroll
    for (int i = 0; i < LITERALS; i++) known->texts[i].address = 0;
    known->changes = changes;
    known->until_ns = hit->header.time + LITERAL_LIFE_NS;
    known->reads = known->file = known->end = 0;
  }
  if (++known->reads == READS_BEFORE_LOOKING) {
    struct task_struct* task = bpf_get_current_task_btf();
    struct hit* context = hit;
    bpf_find_vma(task, task->mm->start_code, note_file, &context, 0);
    if (READ_ONCE(known->file)) bpf_find_vma(task, address, note_constants, &context, 0);
  }
  void* text = payload_at(hit, hit->used) + sizeof(__u32);
  const long size = bpf_probe_read_user_str(text, settings.max_string + 2, (void*)address);
  if (size > 0 && size <= LITERAL_WORDS * 8 && address >= known->start &&
      address + size <= known->end) {
    struct literal* literal = place_of_literal(known, address);
    literal->address = address;
    literal->size = size;
    // Always true here, but the verifier checks this function on its own.
    if (settings.max_string >= SHORT_TEXT) copy_literal_words(literal->words, text);
  }
  return size;
}
