// Applying a decision to the table of targets, and building the record that reports it.
#pragma once

#include "process.h"

// Fills the header and the parent from the task and `decided`.
__noinline int fill_header(struct workspace* work, __u32 type) {
  if (!work) return 0;
  struct task_struct* task = task_of(work);
  struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  struct task_struct* parent = BPF_CORE_READ(task, real_parent, group_leader);
  struct wire_process* record = &work->record;
  record->header.type = type;
  record->header.time = bpf_ktime_get_boot_ns();
  record->header.start_ns = work->decided.start_ns;
  record->header.pid = record->header.tid = work->decided.pid;
  record->header.ns_pid = work->decided.ns_pid;
  record->header.tgid = BPF_CORE_READ(task, tgid);
  read_kernel_word(record->header.comm, 8, FIELD(leader, comm));
  read_kernel_word(record->header.comm + 8, 8, FIELD(leader, comm) + 8);
  record->parent.pid = visible_number(BPF_CORE_READ(parent, thread_pid));
  record->parent.start_ns = BPF_CORE_READ(parent, start_boottime);
  record->parent.tid = 0;
  record->flags = work->decided.flags;
  record->leader_replaced = leader != task;
  for (int part = 0; part < WIRE_PARTS; part++) record->parts[part] = WIRE_NULL;
  work->tail_size = 0;
  return 0;
}

static __always_inline __u32 copy_to_tail(struct workspace* work, __u32 part) {
  read_text(work, part);
  struct text* text = &work->texts[at_most(part, WIRE_FILENAME)];
  const __u64 size = at_most(WIRE_PATH - text->begin, WIRE_PATH);
  const __u64 used = at_most(work->tail_size, WIRE_CWD * WIRE_PATH);
  bpf_probe_read_kernel(&work->tail[used], size, &text->bytes[at_most(text->begin, WIRE_PATH)]);
  work->tail_size = used + size;
  return size | text->state;
}

// Appends a path to the tail, and returns its length word.
__noinline int copy_text(struct workspace* work, __u32 part) {
  return work ? copy_to_tail(work, part) : 0;
}

// The same for a wire_process. Call it in the order of wire_part.
__noinline int append_text(struct workspace* work, __u32 part) {
  if (!work) return 0;
  const __u32 word = copy_to_tail(work, part);
  work->record.parts[at_most(part, WIRE_CWD)] = word;
  return 0;
}

// Makes the table agree with `decided` and begins the record, of `type` if the process is a target.
// Returns the record's type, or -1 if there is nothing to report. Only one run can insert an entry,
// so a process is reported either by the scan or by its fork, and not by both.
__noinline int apply_decision(struct workspace* work, __u32 type) {
  if (!work) return -1;
  struct task_struct* task = task_of(work);
  __u32 tgid = BPF_CORE_READ(task, tgid);
  struct wire_target decided = work->decided;
  const bool had_entry = work->own_flags && work->earlier.flags;
  const bool was_visible = had_entry && (work->earlier.flags & WIRE_VISIBLE);

  if (!decided.flags) {
    if (had_entry && !remove_entry(&tgid)) return -1;
  } else {
    const int error = had_entry ? -EEXIST : add_entry(&tgid, &decided);
    work->inserted = error == 0;
    if (error == -EEXIST) {
      // In place, because a marker program may be reading the entry. An exec always overwrites it.
      // Any other decision is dropped if the process has had an exec since `earlier` was read.
      struct wire_target* entry = bpf_map_lookup_elem(&targets, &tgid);
      if (!entry) return -1;
      if (type != WIRE_EXEC && (!had_entry || entry->execs != work->earlier.execs)) return -1;
      *entry = decided;
      add_to_census(tgid, CENSUS_CHANGE);
    } else if (error) {
      if (type != WIRE_PRESENT || shared.scan_explains) count_loss(WIRE_LOST_TABLE);
      WRITE_ONCE(shared.table_overflowed, 1);
      return -1;
    }
  }

  if (decided.flags & WIRE_VISIBLE) {
    const bool known = was_visible && !(work->earlier.flags & WIRE_UNREPORTED);
    if (type == WIRE_PRESENT && known) return -1;
  } else if (was_visible) {
    type = WIRE_UNTRACKED;
  } else if (settings.explain && work->record.reason != WIRE_NOT_OURS &&
             work->record.reason != WIRE_PID_DIFFERS &&
             (type != WIRE_PRESENT || shared.scan_explains)) {
    type = WIRE_REJECTED;
  } else {
    return -1;
  }
  fill_header(work, type);
  return type;
}

__noinline int submit_record(__u32 slot, __u32 urgency) {
  struct workspace* work = bpf_map_lookup_elem(&process_slots, &slot);
  if (!work) return 0;
  const __u64 tail = at_most(work->tail_size, sizeof(work->tail) + settings.max_argv);
  if (submit(&work->record, sizeof(work->record) + tail, urgency)) return 0;
  struct wire_target* entry = bpf_map_lookup_elem(&targets, &work->record.header.tgid);
  if (entry) entry->flags |= WIRE_UNREPORTED;
  return 0;
}
