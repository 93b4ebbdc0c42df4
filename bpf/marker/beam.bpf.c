// A driver's callback is entered: which port is it called for?
//
// The VM passes only the driver's own pointer, its "data". A built-in driver keeps the port in
// that. For any other, the port is among the values that the calling VM holds on to: in a register
// that a callee must preserve, or on the stack. A value counts only if it points at a live port
// with that data, whose driver has this very function as this callback, and no other value does.
// A callback without a port, if several drivers share it, gets its driver in the same way.
#include "hit.h"

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, WIRE_BEAM_BUILDS);
  __type(key, struct wire_beam_build);
  __type(value, struct wire_beam_layout);
} beam_layouts SEC(".maps");

#if defined(__TARGET_ARCH_x86)
enum { FIRST_ARGUMENT = 14, FIRST_PRESERVED = 0, PRESERVED = 6 };
#elif defined(__TARGET_ARCH_arm64)
enum { FIRST_ARGUMENT = 0, FIRST_PRESERVED = 19, PRESERVED = 10 };
#endif

#define STACK_WORDS 32  // enough for the frame of the caller
#define PORT_TAG 0x7
#define PORT_IS_FREED (1 << 8)
#define SIZE_IN_TABLE 16
_Static_assert(WIRE_BEAM_LARGEST_PORT <= WINDOW, "a port is read into the window");

// Reads into `word` what may be no address at all, and so faults nothing in.
static __always_inline bool peek(struct hit* hit, __u64 address) {
  return bpf_probe_read_user(&hit->word, sizeof(hit->word), (void*)address) == 0;
}

static __always_inline bool fetch(struct hit* hit, __u64 address) {
  return bpf_copy_from_user(&hit->word, sizeof(hit->word), (void*)address) == 0;
}

// A table of ids has three masks in a row: of its slots, of its cache lines, and of the slots in
// one line. Leaves `table` empty unless they agree with each other and with its size.
__noinline int read_table(struct hit* hit, struct beam_table* table, __u64 address) {
  if (!hit || !table) return 0;
  table->slots = table->cache_lines = 0;
  if (!fetch(hit, address + SIZE_IN_TABLE)) return 0;
  const __u32 slots = hit->word;
  __u64* masks = (void*)hit->window;
  address += hit->beam.vm.layout.mask_in_table;
  if (bpf_copy_from_user(masks, 3 * sizeof(__u64), (void*)address) || !slots ||
      slots & (slots - 1) || masks[0] != slots - 1 || (masks[1] | masks[2]) >= slots ||
      (masks[1] + 1) * (masks[2] + 1) != slots) {
    return 0;
  }
  table->slots = slots;
  table->cache_lines = masks[1] + 1;
  return 0;
}

// Returns whether the tracer has told of the process's VM. What it tells can change, when it meets
// another file with the same extents, so each hit asks.
__noinline int find_beam_vm(struct hit* hit) {
  if (!hit) return 0;
  struct beam_vm* vm = &hit->beam.vm;
  struct mm_struct* memory = bpf_get_current_task_btf()->mm;
  const __u64 start = memory->start_code;
  struct wire_beam_build build = {memory->end_code - start, memory->start_data - start,
                                  memory->end_data - start};
  const struct wire_beam_layout* layout = bpf_map_lookup_elem(&beam_layouts, &build);
  if (layout && layout->flags & WIRE_BEAM_DIFFERS_BY_FILE) {
    build.inode = memory->exe_file->f_inode->i_ino;
    layout = bpf_map_lookup_elem(&beam_layouts, &build);
  }
  vm->layout.flags = 0;
  if (!layout) return 0;
  vm->layout = *layout;
  if (!vm->layout.process_table ||
      (vm->tgid == hit->header.tgid && vm->incarnation == hit->incarnation)) {
    return 1;
  }
  read_table(hit, &vm->processes, start + vm->layout.process_table);
  read_table(hit, &vm->ports, start + vm->layout.port_table);
  // Without them the VM may still be starting.
  vm->tgid = vm->processes.slots && vm->ports.slots ? hit->header.tgid : 0;
  vm->incarnation = hit->incarnation;
  return 1;
}

// Whether `entry` is the ErlDrvEntry of a driver that has the callback which was hit.
__noinline int has_this_callback(struct hit* hit, __u64 entry) {
  return hit && peek(hit, entry + WIRE_BEAM_ENTRY_MARK_OFFSET) &&
         (__u32)hit->word == WIRE_BEAM_ENTRY_MARK && peek(hit, entry + hit->beam.slot_in_entry) &&
         hit->word == hit->beam.function;
}

// Leaves in `word` the entry of what may be the VM's record of a driver.
static __always_inline bool take_entry(struct hit* hit, __u64 driver) {
  if (!peek(hit, driver + hit->beam.vm.layout.entry_in_driver)) return false;
  const __u64 entry = hit->word;
  if (!has_this_callback(hit, entry)) return false;
  hit->word = entry;
  return true;
}

// The same of what may be a live port.
static __always_inline bool take_entry_of_port(struct hit* hit, __u64 port) {
  const struct wire_beam_layout* layout = &hit->beam.vm.layout;
  return peek(hit, port) && (hit->word & 0xf) == PORT_TAG && peek(hit, port + layout->state) &&
         !(hit->word & PORT_IS_FREED) && peek(hit, port + layout->driver) &&
         take_entry(hit, hit->word);
}

// Notes `value` in `found` if it is the port. With WIRE_BEAM_DRIVER it notes the driver's entry, if
// `value` is that, the driver or one of its ports.
__noinline int consider_value(struct hit* hit, __u64 value, __u32 subject) {
  // A failed read costs a page fault.
  if (!hit || value < 16 * SMALLEST_PAGE || value % 8 || value >> 52 || value == hit->beam.found) {
    return 0;
  }
  if (subject == WIRE_BEAM_DATA) {
    if (!peek(hit, value + hit->beam.vm.layout.data) || hit->word != hit->beam.data ||
        !take_entry_of_port(hit, value)) {
      return 0;
    }
  } else if (!has_this_callback(hit, value)) {
    if (!take_entry(hit, value) && !take_entry_of_port(hit, value)) return 0;
    value = hit->word;
  }
  if (hit->beam.found && hit->beam.found != value) hit->beam.is_ambiguous = true;
  hit->beam.found = value;
  return 0;
}

// Leaves the result in `found`, and returns whether there is exactly one.
__noinline int search_values(struct hit* hit, __u32 subject) {
  if (!hit) return 0;
  hit->beam.found = hit->beam.is_ambiguous = 0;
  for (__u64 i = 0; i < PRESERVED; i++) {
    consider_value(hit, hit->registers[FIRST_PRESERVED + i], subject);
  }
  if (!hit->beam.found && !bpf_probe_read_user(hit->window, STACK_WORDS * sizeof(__u64),
                                               (void*)hit->registers[STACK_POINTER])) {
    for (__u64 i = 0; i < STACK_WORDS; i++) consider_value(hit, ((__u64*)hit->window)[i], subject);
  }
  return hit->beam.found && !hit->beam.is_ambiguous;
}

static __always_inline __u64 in_port(struct hit* hit, __u64 offset) {
  return *(__u64*)(hit->window + at_most(offset, WINDOW - sizeof(__u64)));
}

// Copies a port to the window, and returns whether it is one.
__noinline int load_port(struct hit* hit, __u64 port) {
  if (!hit) return 0;
  const __u64 size = at_most(hit->beam.vm.layout.state + sizeof(__u32), WINDOW);
  return !bpf_copy_from_user(hit->window, size, (void*)port) && (in_port(hit, 0) & 0xf) == PORT_TAG;
}

static __always_inline bool find_port(struct hit* hit, const struct wire_beam_site* site) {
  if (site->subject == WIRE_BEAM_PORT) return load_port(hit, hit->beam.data);
  if (site->flags & WIRE_BEAM_DATA_HAS_PORT && fetch(hit, hit->beam.data + site->port_in_data) &&
      load_port(hit, hit->word) && in_port(hit, hit->beam.vm.layout.data) == hit->beam.data) {
    return true;
  }
  return search_values(hit, WIRE_BEAM_DATA) && load_port(hit, hit->beam.found);
}

// Returns the first of the registers that it could not set.
__noinline int set_beam_registers(struct hit* hit, const struct wire_beam_site* site) {
  if (!hit || !site) return WIRE_BEAM_PORT_ID;
  const struct wire_beam_layout* layout = &hit->beam.vm.layout;
  hit->beam.data = hit->registers[FIRST_ARGUMENT];
  hit->beam.function = hit->registers[PROGRAM_COUNTER] - site->past_start;
  hit->beam.slot_in_entry = site->slot_in_entry;
  if (site->subject == WIRE_BEAM_DRIVER) {
    if (!search_values(hit, WIRE_BEAM_DRIVER)) return WIRE_BEAM_PORT_ID;
    hit->registers[WIRE_BEAM_DRIVER_ENTRY] = hit->beam.found;
    return WIRE_LAST_REGISTER + 1;
  }
  if (!find_port(hit, site)) return WIRE_BEAM_PORT_ID;
  hit->registers[WIRE_BEAM_PORT_ID] = in_port(hit, 0);
  hit->registers[WIRE_BEAM_OWNER] = in_port(hit, layout->owner);
  hit->registers[WIRE_BEAM_CALLER] = in_port(hit, layout->caller);
  hit->registers[WIRE_BEAM_PORT_NAME] = in_port(hit, layout->name);
  if (site->flags & WIRE_BEAM_NEEDS_ENTRY) {
    if (!take_entry(hit, in_port(hit, layout->driver))) return WIRE_BEAM_DRIVER_ENTRY;
    hit->registers[WIRE_BEAM_DRIVER_ENTRY] = hit->word;
  }
  return WIRE_LAST_REGISTER + 1;
}

__noinline int read_beam_registers(__u32 slot) {
  struct hit* hit = settings.beam ? hit_in(slot) : 0;
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  if (!spec) return 0;
  __u64 first_unset = WIRE_BEAM_PORT_ID;
  if (find_beam_vm(hit)) {
    // A loaded driver can be hit in any VM. One that is not known has a gap that says so.
    const __u8 flags = hit->beam.vm.layout.flags;
    if (!(flags & WIRE_BEAM_IS_KNOWN) ||
        (flags & WIRE_BEAM_HAS_MARKERS && spec->beam.flags & WIRE_BEAM_STANDS_IN)) {
      return 0;
    }
    if (spec->beam.subject == WIRE_BEAM_NOTHING) return 1;
    first_unset = (__u32)set_beam_registers(hit, &spec->beam);
    if (first_unset > WIRE_LAST_REGISTER) return 1;
  }
  // Without branches, of which the verifier would try every combination.
#pragma unroll
  for (int i = 0; i < WIRE_ARGS; i++) {
    __u64 difference = first_unset - 1 - spec->args[i].base;
    OPAQUE(difference);
    hit->header.unreadable |= difference >> 63 << i;
  }
  return 1;
}
