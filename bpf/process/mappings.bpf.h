// Lists the files that the running process has mapped as code.
//
// By the time the tracer hears of a fault, /proc no longer has them. bpf_find_vma serves only one
// address in a run with interrupts off, and the iterator over mappings needs Linux 6.7. So this
// reads the kernel's maple tree itself, as its lockless readers do.
#pragma once

#include "process.h"

#define VM_EXEC 4
#define NODE_SIZE 256
// Enough for the 65,530 mappings that a process may have by default.
#define MOST_TREE_STEPS (1 << 18)

// A pointer to a node has its type in bits 3 to 6.
enum { LEAF_NODE = 1, NODE_WITH_GAPS = 3 };

// Linux 6.1 allows no deeper calls than those below this.
static __always_inline bool send_mapping(struct workspace* work, struct vm_area_struct* area) {
  struct file* file = BPF_CORE_READ(area, vm_file);
  struct wire_code* code = (void*)&work->record;
  code->header.type = WIRE_CODE;
  code->start = BPF_CORE_READ(area, vm_start);
  code->end = BPF_CORE_READ(area, vm_end);
  code->page = BPF_CORE_READ(area, vm_pgoff);
  code->inode = BPF_CORE_READ(file, f_inode, i_ino);
  code->size = BPF_CORE_READ(file, f_inode, i_size);
  work->tail_size = 0;
  code->path = copy_path_of(work, file);
  return submit_if_room(code, sizeof(*code) + at_most(work->tail_size, WIRE_PATH));
}

// Looks at one slot of one node. A slot is for the addresses up to its pivot. The last slot has
// none, and ends where its node does. After each leaf the search for the next begins at the root.
static long visit_slot(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  typeof(work->tree)* at = &work->tree;
  if (!at->node) {
    at->node = (__u64)BPF_CORE_READ(task_of(work), mm, mm_mt.ma_root);
    at->node_end = ~0ULL;
    at->slot = 0;
  }
  const __u32 type = at->node >> 3 & 15;
  struct maple_range_64* plain = (void*)(at->node & -NODE_SIZE);
  struct maple_arange_64* with_gaps = (void*)plain;
  const __u64* pivots = FIELD(plain, pivot);
  const __u64* slots = type == NODE_WITH_GAPS ? FIELD(with_gaps, slot) : FIELD(plain, slot);
  const __u64 slot = at->slot++;
  __u64 end = 0, entry = 0;
  if (pivots + slot < slots) read_kernel_word(&end, sizeof(end), pivots + slot);
  if (!end && slot) end = at->node_end;
  if (end < at->address) return 0;

  read_kernel_word(&entry, sizeof(entry), slots + slot);
  if (type != LEAF_NODE) {
    at->node = entry;
    at->node_end = end;
    at->slot = 0;
    return !entry;
  }
  at->address = end + 1;
  if (end >= at->node_end) at->node = 0;
  struct vm_area_struct* area = (void*)entry;
  if (entry && (BPF_CORE_READ(area, vm_flags) & VM_EXEC) && BPF_CORE_READ(area, vm_file)) {
    if (!send_mapping(work, area) || ++at->sent == WIRE_CODE_MAPPINGS) return 1;
  }
  return !READ_ONCE(at->address);
}

// Fill the header first. It overwrites the rest of the record. Before Linux 6.1 there is no such
// tree, unless a distribution added it, and nothing is sent.
static __always_inline void send_code_mappings(struct workspace* work) {
  if (!bpf_core_field_exists(((struct mm_struct*)0)->mm_mt)) return;
  work->tree.node = work->tree.address = work->tree.sent = 0;
  struct workspace* context = work;
  bpf_loop(MOST_TREE_STEPS, visit_slot, &context, 0);
}
