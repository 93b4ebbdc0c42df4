// How a record holds a stack. It follows the arguments, and ends with a wire_stack.
//
// With WIRE_STACK_ADDRESSES it is the program counter and the return addresses, 8 bytes each. More
// than WIRE_FRAMES say that the stack goes on. With WIRE_STACK_MEMORY it is the first
// WIRE_STACK_REGISTERS words of the kernel's pt_regs, and then pieces of the thread's memory.
#pragma once

#include "wire.h"

// NOLINTBEGIN: this header is C

// The values of wire_settings.stack.
enum wire_stack_kind { WIRE_NO_STACK, WIRE_STACK_ADDRESSES, WIRE_STACK_MEMORY };

// Its bytes follow.
struct wire_piece {
  __u64 address, size;
};

struct wire_stack {
  __u32 uid;            // the thread's real one
  __u32 size;           // of all that comes before this and after the arguments
  __u32 is_bare_entry;  // the hit is the entry of a function that has yet to make a frame record
  __u32 growth;         // then, of the stack since the function's first instruction
};
WIRE_SIZE(wire_stack, 16);

// One more flag of wire_call. It and `frame_offset` are set without WIRE_IN_CALL too.
enum { WIRE_CALL_IS_ENTRY = 1 << 15 };

enum wire_stack_limit {
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
  WIRE_STACK_REGISTERS = 33,
#else
  WIRE_STACK_REGISTERS = 20,
#endif
  WIRE_STACK_TOP = 32 << 10,         // the bytes that are copied from the stack pointer on
  WIRE_STACK_ALTERNATE = 16 << 10,   // and before those, of a signal handler's own stack
  WIRE_STACK_TAIL = 1 << 10,         // and from the last frame pointer on
  WIRE_STACK_SMALL_PARTS = 3 << 10,  // registers, frame records and headers take less than this
  WIRE_STACK_STEP = 4 << 10,         // the most that one read copies
};

// What a slot needs for a stack. The verifier sees room for one more read at the very end.
static inline __u32 wire_stack_room(__u32 kind) {
  if (kind == WIRE_STACK_MEMORY) {
    return WIRE_STACK_TOP + WIRE_STACK_ALTERNATE + WIRE_STACK_TAIL + WIRE_STACK_SMALL_PARTS +
           WIRE_STACK_STEP;
  }
  return kind == WIRE_STACK_ADDRESSES ? (WIRE_FRAMES + 2) * 8 + sizeof(struct wire_stack) : 0;
}

// NOLINTEND
