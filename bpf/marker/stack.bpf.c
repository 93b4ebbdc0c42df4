// --stack: appends to a hit what the tracer needs to unwind it. stack_wire.h has the format.
//
// The top of the stack is copied, which usually is all of it. Beyond the copy, frame pointers are
// followed, so that code which keeps them has a whole stack however large its frames are.
#include "hit.h"

#define USUAL_STACK (8 << 20)
// What is copied while the ring is half full: a cut stack is better than a lost hit.
#define SHORT_COPY 512

// `size` bytes at this offset in the payload. Linux 6.1 verifies this without --stack too, when the
// payload can be smaller than that.
static __always_inline __u64* room_at(struct hit* hit, __u64 offset, __u64 size) {
  const __u64 room = LONGEST_PAYLOAD + wire_stack_room(settings.stack);
  return (__u64*)(hit->payload + at_most(offset, room > size ? room - size : 0));
}

static __always_inline void append_word(struct hit* hit, __u64 word) {
  *room_at(hit, hit->used, sizeof(word)) = word;
  hit->used += sizeof(word);
}

// Appends a piece of at most `size` bytes, and returns how many could be read. Pages are faulted
// in only on a `known` stack: anything may lie beyond the end of a coroutine's.
__noinline int append_piece(__u32 slot, __u64 address, __u64 size, __u32 known) {
  struct hit* hit = hit_in(slot);
  if (!hit || settings.stack != WIRE_STACK_MEMORY) return 0;
  append_word(hit, address);
  const __u32 size_at = hit->used;
  append_word(hit, 0);
  for (int i = 0; i <= WIRE_STACK_TOP / WIRE_STACK_STEP && size; i++) {
    const __u64 step =
        at_most(at_most(WIRE_STACK_STEP - address % WIRE_STACK_STEP, size), WIRE_STACK_STEP);
    void* to = room_at(hit, hit->used, WIRE_STACK_STEP);
    if (known ? bpf_copy_from_user(to, step, (void*)address)
              : bpf_probe_read_user(to, step, (void*)address)) {
      break;
    }
    hit->used += step;
    address += step;
    size -= step;
  }
  return *room_at(hit, size_at, 8) = hit->used - size_at - 8;
}

static __always_inline int append_stack_from(__u32 slot, __u64 address, __u64 most) {
  const __u64 rest = rest_of_stack(address);
  return append_piece(slot, address, at_most(rest, most), rest < USUAL_STACK);
}

struct context_search {
  struct hit* hit;
  __u64 stack, size;
};

// The kernel saves the alternate stack's own place in the context. The highest one is the context
// that was interrupted outside that stack.
static long try_context(__u32 step, struct context_search* search) {
  struct hit* hit = search->hit;
  const __u64 size = (CONTEXT_STACK_POINTER + 1) * 8;
  const __u64* words = room_at(hit, hit->used - size - step * 8ULL, size);
  if (words[0] != search->stack || words[CONTEXT_STACK_SIZE] != search->size) return 0;
  hit->registers[FRAME_POINTER] = words[CONTEXT_FRAME_POINTER];
  hit->registers[STACK_POINTER] = words[CONTEXT_STACK_POINTER];
  return 1;
}

// In a signal handler that has a stack of its own: appends that, and sets the stack pointer and the
// frame pointer in `registers` to those of the interrupted code.
__noinline int leave_alternate_stack(__u32 slot) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct context_search search = {hit_in(slot), task->sas_ss_sp, task->sas_ss_size};
  if (!search.hit) return 0;
  const __u64 pointer = search.hit->registers[STACK_POINTER] & ~7ULL;
  const __u64 size = (search.stack + search.size - pointer) & ~7ULL;
  if (pointer - search.stack >= search.size || size > WIRE_STACK_ALTERNATE) return 0;
  const int words = append_piece(slot, pointer, size, true) / 8 - CONTEXT_STACK_POINTER;
  if (words > 0) bpf_loop(words, try_context, &search, 0);
  return 0;
}

// Steps from the frame record that `frame[0]` points at to its caller's, and appends what is new.
// The last `copied` bytes before `copy_end` in the payload are from the stack pointer on. Returns
// false at the end of the chain.
__noinline int follow_frame_pointer(__u32 slot, __u64 below, __u32 copy_end, __u32 copied) {
  struct hit* hit = hit_in(slot);
  if (!hit) return false;
  // Callers' frames lie above: anything else in the register is data, and is not followed.
  const __u64 frame = hit->frame[0];
  if (frame <= below || frame - below > LARGEST_FRAME || frame % 8) return false;
  const __u64 offset = frame - hit->registers[STACK_POINTER];
  if (offset + sizeof(hit->frame) <= copied) {
    hit->frame[0] = *room_at(hit, copy_end - copied + offset, 8);
    return true;
  }
  if (bpf_copy_from_user(hit->frame, sizeof(hit->frame), (void*)frame)) return false;
  if (settings.stack == WIRE_STACK_MEMORY) {
    append_word(hit, frame);
    append_word(hit, sizeof(hit->frame));
    append_word(hit, hit->frame[0]);
  } else if (!hit->frame[1]) {
    return false;
  }
  append_word(hit, hit->frame[1]);
  return true;
}

// Leaves the address of the last frame record in `frame[0]`.
__noinline int follow_frame_pointers(__u32 slot, __u32 copied) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  const __u32 copy_end = hit->used;
  __u64 below = hit->registers[STACK_POINTER] - 1;
  hit->frame[0] = hit->registers[FRAME_POINTER];
  for (int depth = 0; depth < WIRE_FRAMES; depth++) {
    const __u64 frame = hit->frame[0];
    if (!follow_frame_pointer(slot, below, copy_end, copied)) break;
    below = frame;
  }
  hit->frame[0] = below;
  return 0;
}

__noinline int append_registers_and_memory(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit || settings.stack != WIRE_STACK_MEMORY) return 0;
  __u64* registers = room_at(hit, hit->used, WIRE_STACK_REGISTERS * 8);
#pragma unroll
  for (int i = 0; i < WIRE_STACK_REGISTERS; i++) WRITE_ONCE(registers[i], hit->registers[i]);
  hit->used += WIRE_STACK_REGISTERS * 8;

  __u64 most = SHORT_COPY;
  if (ring_fill() < settings.ring_size / 2) {
    most = at_most(settings.ring_size / 8, WIRE_STACK_TOP);
    if (most == WIRE_STACK_TOP) leave_alternate_stack(slot);
  }
  const __u32 copied = append_stack_from(slot, hit->registers[STACK_POINTER], most);
  follow_frame_pointers(slot, copied);
  // The frames that start a thread are the C library's, which need not keep frame pointers.
  const __u64 tail = hit->frame[0];
  if (tail > hit->registers[STACK_POINTER] &&
      tail + WIRE_STACK_TAIL > hit->registers[STACK_POINTER] + copied &&
      rest_of_stack(hit->registers[STACK_POINTER]) > copied) {
    append_stack_from(slot, tail, at_most(most, WIRE_STACK_TAIL));
  }
  return 0;
}

// At the entry of a function that has yet to make a frame record, whose frame pointer would skip
// its caller: how far the stack has grown since the call. Otherwise -1.
__noinline int growth_at_bare_entry(__u32 slot) {
  struct hit* hit = hit_in(slot);
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  if (!spec || !(spec->call.flags & WIRE_CALL_IS_ENTRY)) return -1;
  const __u64 record = hit->registers[FRAME_POINTER] - hit->registers[STACK_POINTER];
  return record < spec->call.frame_offset ? -1 : spec->call.frame_offset;
}

__noinline int append_direct_caller(__u32 slot, __u32 growth) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
#if defined(__TARGET_ARCH_x86)
  const void* place = (void*)(hit->registers[STACK_POINTER] + growth);
  if (bpf_copy_from_user(&hit->word, sizeof(hit->word), place)) return 0;
  append_word(hit, hit->word);
#else
  append_word(hit, hit->registers[30]);  // the link register
#endif
  return 0;
}

__noinline int append_stack(__u32 slot) {
  struct hit* hit = hit_in(slot);
  if (!hit) return 0;
  const __u32 start = hit->used;
  const int growth = growth_at_bare_entry(slot);
  if (settings.stack == WIRE_STACK_MEMORY) {
    append_registers_and_memory(slot);
  } else {
    append_word(hit, hit->registers[PROGRAM_COUNTER]);
    if (growth >= 0) append_direct_caller(slot, growth);
    follow_frame_pointers(slot, 0);
  }
  const struct wire_stack end = {(__u32)bpf_get_current_uid_gid(), hit->used - start, growth >= 0,
                                 growth};
  *(struct wire_stack*)room_at(hit, hit->used, sizeof(end)) = end;
  hit->used += sizeof(end);
  return 0;
}
