// A thread faults or aborts. If no handler will run, its registers, its stack and its process's
// code are sent to the tracer, which unwinds them once the process has died of that signal.
#pragma once

#include "process.h"
#include "shared/user_stack.h"

#define RED_ZONE 128
#define HANDLED_FAULTS 256
#define MOST_CONTEXT_STEPS (WIRE_STACK_ALTERNATE / 8)

struct handled_fault {
  __u64 thread;  // its start time
  __u64 address;
  __u32 number;
  __s32 code;
};

// A thread's last one, by the low bits of its id. A handler that gives up raises the signal again,
// which then has neither the code nor the address.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, HANDLED_FAULTS);
  __type(key, __u32);
  __type(value, struct handled_fault);
} handled_faults SEC(".maps");

static __always_inline struct handled_fault* handled_fault_of(struct task_struct* thread) {
  __u32 key = (__u32)thread->pid % HANDLED_FAULTS;
  return bpf_map_lookup_elem(&handled_faults, &key);
}

static __always_inline __u64 user_word(__u64 address) {
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof(word), (void*)address);
  return word;
}

// The kernel saves the alternate stack's own place in the context. The highest one is the context
// that was interrupted outside that stack.
static long try_saved_context(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 at = ((task->sas_ss_sp + task->sas_ss_size) & ~7ULL) - (step + 1) * 8ULL;
  if (at < work->stack.pointer) return 1;
  if (user_word(at) != task->sas_ss_sp) return 0;
  if (user_word(at + CONTEXT_STACK_SIZE * 8) != task->sas_ss_size) return 0;
  work->stack.frame = user_word(at + CONTEXT_FRAME_POINTER * 8);
  work->stack.pointer = user_word(at + CONTEXT_STACK_POINTER * 8);
  return 1;
}

// Sends the frame records that lie beyond the copy, and leaves `pointer` at the last one.
static long send_frame_record(__u32 step, struct workspace** context) {
  struct workspace* work = *context;
  const __u64 frame = work->stack.frame;
  if (frame - work->stack.pointer > LARGEST_FRAME || frame % 8) return 1;
  if (frame + 16 > work->stack.copy_end) send_memory(work, frame, 16, WIRE_MEMORY_STEP);
  work->stack.pointer = frame + 16;
  work->stack.frame = user_word(frame);
  return 0;
}

// The same parts as for --stack, from `stack.pointer` and `stack.frame` on.
__noinline int send_stack(struct workspace* work) {
  if (!work) return 0;
  struct workspace* context = work;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 into_alternate = work->stack.pointer - task->sas_ss_sp;
  if (into_alternate < task->sas_ss_size) {
    send_memory(work, work->stack.pointer, task->sas_ss_size - into_alternate, WIRE_STACK_TOP);
    bpf_loop(MOST_CONTEXT_STEPS, try_saved_context, &context, 0);
  }
  const __u64 pointer = READ_ONCE(work->stack.pointer);
  const __u64 rest = rest_of_stack(pointer);
  const __u64 size = at_most(at_most(rest, WIRE_STACK_TOP), settings.ring_size / 8);
  send_memory(work, pointer - RED_ZONE, size + RED_ZONE, 2 * WIRE_STACK_TOP);
  if (size == rest) return 0;

  work->stack.copy_end = pointer + size;
  bpf_loop(WIRE_FRAMES, send_frame_record, &context, 0);
  // The frames that start a thread are the C library's, which need not keep frame pointers.
  const __u64 tail = READ_ONCE(work->stack.pointer);
  if (tail + WIRE_STACK_TAIL > pointer + size) {
    send_memory(work, tail, WIRE_STACK_TAIL, WIRE_MEMORY_STEP);
  }
  return 0;
}

// For the running thread, which is the workspace's task.
__noinline int report_fault(struct workspace* work, __u32 number, __s32 code, __u64 address) {
  if (!work) return 0;
  struct task_struct* thread = bpf_get_current_task_btf();
  const __u64* registers = (void*)bpf_task_pt_regs(thread);
  fill_header(work, WIRE_FAULT);
  const __s32 parent_pid = work->record.parent.pid;
  bpf_probe_read_kernel(&work->stack.pointer, 8, registers + STACK_POINTER);
  bpf_probe_read_kernel(&work->stack.frame, 8, registers + FRAME_POINTER);
  send_code_mappings(work);
  send_stack(work);

  struct wire_fault* fault = (void*)&work->record;
  fault->header.type = WIRE_FAULT;
  fault->header.tid = visible_number(thread->thread_pid);
  fault->address = address;
  fault->code = code;
  fault->number = number;
  fault->uid = bpf_get_current_uid_gid();
  fault->parent_pid = parent_pid;
  bpf_probe_read_kernel(fault->registers, sizeof(fault->registers), registers);
  // At once, since its files are easiest to find while it is still there.
  submit(fault, sizeof(*fault), AT_ONCE);
  return 0;
}
