// A marker is hit.
//
// Where returns are guarded against speculation, a call costs as much as all the rest of a hit. So
// the usual hit runs in one function, and calls only for its cookie, the time and text.
#include "arguments.h"
#include "filter.h"
#include "send.h"

// By slot, then marker: for the CPUs' own slots and the first markers. Only the run that has
// claimed a slot writes its counters, so they need no atomic operation.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct wire_hits);
} slot_hits SEC(".maps");

// By marker: all other hits. The tracer makes the entries.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, WIRE_MARKERS);
  __type(key, __u32);
  __type(value, struct wire_hits);
} other_hits SEC(".maps");

// By thread: the hit that a succeeding link has last handled.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1024);
  __type(key, __u32);
  __type(value, __u64);
} handovers SEC(".maps");

// While one link replaces another, both see a hit: first the new one, since the kernel calls the
// latest consumer first. The new link records the hit in `handovers`, and the old one handles only
// the hits that it does not find there. Returns whether the link in `state` is to handle this hit.
__noinline int handles_during_handover(__u32 state, __u64 address) {
  __u32 thread = bpf_get_current_pid_tgid();
  __u64 this_hit = address ^ (__u64)(state >> 2) << 48;
  if ((state & WIRE_MODE_MASK) == WIRE_SUCCEEDING) {
    bpf_map_update_elem(&handovers, &thread, &this_hit, BPF_ANY);
    return 1;
  }
  if ((state & WIRE_MODE_MASK) == WIRE_MUTED) return 0;
  const __u64* handled = bpf_map_lookup_elem(&handovers, &thread);
  return !handled || *handled != this_hit;
}

// Tells apart the threads that have had one id.
static __always_inline __u64 thread_stamp(struct task_struct* task) {
  return task->start_boottime << 32 | (__u32)task->pid;
}

// Returns the pid if the process is a target, or else 0. The slot caches the result for later hits.
__noinline int identify_target(__u32 slot, __u32 tgid, __u64 census) {
  const struct wire_target* target = bpf_map_lookup_elem(&targets, &tgid);
  const __s32 pid = target && (target->flags & WIRE_VISIBLE) ? target->pid : 0;
  struct hit* hit = hit_in(slot);
  if (!hit) return pid;
  hit->census = census;
  hit->header.tgid = tgid;
  hit->header.pid = pid;
  if (!target) return 0;
  forget_literals(&hit->literals);
  hit->incarnation = wire_incarnation(target);
  hit->header.start_ns = target->start_ns;
  hit->header.ns_pid = target->ns_pid;
  return pid;
}

__noinline int identify_thread(struct hit* hit) {
  if (!hit) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  hit->thread = thread_stamp(task);
  hit->header.tid = visible_number(task->thread_pid);
  return 0;
}

// Null if the hit is another link's to handle.
static __always_inline const struct wire_spec* spec_for(void* context, __s32 pid, __u32* id) {
  const __u64 cookie = bpf_get_attach_cookie(context);
  if (!pid || (cookie >> WIRE_PID_SHIFT && cookie >> WIRE_PID_SHIFT != pid)) return 0;
  *id = cookie & ((1 << WIRE_LINK_SHIFT) - 1);
  const __u32 state = READ_ONCE(shared.links[(cookie >> WIRE_LINK_SHIFT) % WIRE_LINKS]);
  if (state != WIRE_ACTIVE && !handles_during_handover(state, ((__u64*)context)[PROGRAM_COUNTER])) {
    return 0;
  }
  return READ_ONCE(shared.muted) ? 0 : find_spec(id);
}

static __always_inline void capture_registers(struct hit* hit, void* context) {
#pragma unroll
  for (int i = 0; i < USED_REGISTERS; i++) {
    WRITE_ONCE(hit->registers[i], ((volatile __u64*)context)[i]);
  }
}

static __always_inline void capture_context(struct hit* hit) {
  struct task_struct* task = bpf_get_current_task_btf();
  copy_comm(hit->header.comm, task);
  if (shared.home.pid_level == 0) {
    hit->header.tid = task->pid;
  } else if (hit->thread != thread_stamp(task)) {
    identify_thread(hit);
  }
  hit->header.type = WIRE_MARKER;
  hit->header.unreadable = 0;
  hit->header.time = bpf_ktime_get_boot_ns();
}

static __always_inline bool is_in_span(const struct wire_spec* spec) {
  return settings.spans && (spec->flags & (WIRE_STARTS_SPAN | WIRE_ENDS_SPAN));
}

// Returns an outcome. It takes the caller's variable for capture_arguments, which says why.
static __always_inline int handle_hit(struct hit** variable, const struct wire_spec* spec) {
  struct hit* hit = *variable;
  if (spec->is_plain && !settings.stats) {
    capture_plain_arguments(hit, spec);
    return write_hit(hit->slot, hit, spec->marker);
  }
  const bool in_span = is_in_span(spec);
  hit->used = in_span ? sizeof(struct wire_span) : 0;
  if (in_span && spec->statement_step > WIRE_STATUS) {
    follow_statement(hit->slot, spec);
    return IGNORED;
  }
  if (settings.beam && spec->flags & WIRE_IN_BEAM && !read_beam_registers(hit->slot)) {
    return IGNORED;
  }
  if (settings.beam && spec->beam.flags & WIRE_BEAM_IO_RESULT) {
    const int outcome = finish_io(hit->slot);
    if (outcome != SENT) return outcome;
  }
  *variable = hit = capture_arguments(hit, spec);
  if (settings.beam && spec->beam.flags & (WIRE_BEAM_IO_CONTEXT | WIRE_BEAM_IO_CALL)) {
    return note_for_io(hit->slot);
  }
  if (spec->flags & WIRE_IN_CALL && !is_step_of_call(hit->slot)) return IGNORED;
  if (is_in_span(spec)) {
    if (settings.stats) begin_counting(hit);
    if (spec->statement_step && !begins_statement(hit->slot, spec)) return IGNORED;
    return spec->flags & WIRE_STARTS_SPAN ? start_span(hit->slot) : end_span(hit->slot);
  }
  if (!is_wanted(hit->slot, spec)) return FILTERED;
  if (!settings.stats) return write_hit(hit->slot, hit, spec->marker);
  if (spec->has_row) {
    begin_counting(hit);
    fill_row(hit->slot, true);
    add_to_row(hit->slot, 0, false);
  }
  return COUNTED;
}

// The position of an outcome's counter in wire_hits.
static __always_inline __u64 counter_of(__u32 outcome) {
  return at_most(outcome < WIRE_STAGES ? 3 : outcome - SENT, 3);
}

__noinline int count_other_hit(__u32 marker, __u32 outcome) {
  struct wire_hits* counts = bpf_map_lookup_elem(&other_hits, &marker);
  if (counts) __sync_fetch_and_add(&counts->sent + counter_of(outcome), 1);
  if (outcome < WIRE_STAGES) count_loss(at_most(outcome, WIRE_STAGES - 1));
  return 0;
}

static __always_inline void count_hit(__u32 slot, __u32 marker, __u32 outcome) {
  __u32 index = slot * WIRE_QUICK_MARKERS + marker;
  struct wire_hits* counts = bpf_map_lookup_elem(&slot_hits, &index);
  if (!counts || marker >= WIRE_QUICK_MARKERS) {
    count_other_hit(marker, outcome);
    return;
  }
  (&counts->sent)[counter_of(outcome)]++;
  if (outcome < WIRE_STAGES) {
    shared.claims[(settings.process_slots + slot) % WIRE_SLOTS]
        .lost[at_most(outcome, WIRE_STAGES - 1)]++;
  }
}

SEC("uprobe.s")
int on_marker(void* context) {
  __u32 key = bpf_get_current_task_btf()->tgid;
  const __u64 census = census_of(key);
  if (!may_have_entry(census)) return 0;

  const __u32 slot = claim_slot(settings.process_slots, settings.marker_slots);
  struct hit* hit = hit_in(slot);
  if (!hit) {
    const struct wire_spec* spec = spec_for(context, identify_target(slot, key, census), &key);
    if (spec) count_other_hit(spec->marker, WIRE_LOST_RECURSION);
    return 0;
  }
  hit->slot = slot;
  if (hit->census != census || hit->header.tgid != key) identify_target(slot, key, census);

  const struct wire_spec* spec = spec_for(context, hit->header.pid, &hit->header.detail);
  if (spec) {
    int outcome = COUNTED;
    if (!settings.stats || spec->flags || spec->has_row) {
      capture_registers(hit, context);
      outcome = FILTERED;
      if (!settings.filters || !is_stopped_at_gate(hit, spec)) {
        capture_context(hit);
        outcome = handle_hit(&hit, spec);
      }
    }
    if (outcome != IGNORED) count_hit(hit->slot, spec->marker, outcome);
  }
  release_slot(settings.process_slots + hit->slot);
  return 0;
}
