// A text in the executable that the slot does not remember yet.
#include "hit.h"

static long note_mapping(struct task_struct* task, struct vm_area_struct* area, struct hit** hit) {
  struct literals* known = &(*hit)->literals;
  known->start = area->vm_start;
  known->end = area->vm_end;
  // No one can write to the file of a running program.
  known->is_constant = !(area->vm_flags & VM_WRITE) && area->vm_file == task->mm->exe_file;
  return 0;
}

__noinline int read_literal(__u32 slot, __u64 address, __u64 version) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  struct literals* known = &hit->literals;
  if (known->version != version || known->tgid != hit->header.tgid || address < known->start ||
      address >= known->end) {
#pragma unroll
    for (int i = 0; i < LITERALS; i++) known->texts[i].address = 0;
    known->version = version;
    known->tgid = hit->header.tgid;
    known->end = 0;
    struct hit* context = hit;
    bpf_find_vma(bpf_get_current_task_btf(), address, note_mapping, &context, 0);
  }
  void* text = payload_at(hit, hit->used) + sizeof(__u32);
  const long size = bpf_probe_read_user_str(text, settings.max_string + 2, (void*)address);
  if (size > 0 && size <= LITERAL_WORDS * 8 && address + size <= known->end && known->is_constant) {
    struct literal* literal = place_of_literal(known, address);
    literal->address = address;
    literal->size = size;
    if (settings.max_string >= SHORT_TEXT) copy_literal_words(literal->words, text);
  }
  return size;
}
