// Spelling out a task's executable, directory, cgroup and script.
#pragma once

#include "process.h"

// One step for each component and each mount.
#define MOST_STEPS (1 << 16)

struct walk {
  struct workspace* work;
  struct text* text;
};

// Puts "/name" in front, less what is still to be dropped from the path's end. From the first name
// that does not fit, names are only measured.
static __always_inline void prepend(struct walk* walk, const void* name, __u64 length) {
  struct workspace* work = walk->work;
  struct text* text = walk->text;
  const __u32 begin = text->begin;
  length = at_most(length, LONGEST_NAME);
  if (work->walk.to_drop > length) {
    work->walk.to_drop -= length + 1;
    return;
  }
  length -= work->walk.to_drop;
  work->walk.to_drop = 0;
  if (work->walk.unstored || length + 1 > begin) {
    work->walk.unstored += length + 1;
    return;
  }
  __u32 at = begin - length;
  OPAQUE(at);
  // The 6.12 verifier has forgotten the length's bounds by now.
  bpf_probe_read_kernel(&text->bytes[at & TEXT_MASK], at_most(length, LONGEST_NAME), name);
  text->bytes[(at - 1) & TEXT_MASK] = '/';
  if (begin == WIRE_PATH) text->name = at;
  text->begin = at - 1;
}

static long step_to_parent_directory(__u32 step, struct walk* walk) {
  struct workspace* work = walk->work;
  struct dentry* node = (void*)work->walk.node;
  struct vfsmount* mounted = (void*)work->walk.mount;
  if (work->walk.node == work->walk.root_node && work->walk.mount == work->walk.root_mount)
    return 1;

  if (node == BPF_CORE_READ(mounted, mnt_root)) {
    struct mount* mount = CONTAINER(mounted, struct mount, mnt);
    struct mount* parent = BPF_CORE_READ(mount, mnt_parent);
    if (!parent || parent == mount) return 1;
    work->walk.node = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
    work->walk.mount = (__u64)FIELD(parent, mnt);
    return 0;
  }
  prepend(walk, BPF_CORE_READ(node, d_name.name), BPF_CORE_READ(node, d_name.len));
  struct dentry* parent = BPF_CORE_READ(node, d_parent);
  work->walk.node = (__u64)parent;
  return !parent || parent == node;  // a memfd is its own parent
}

static long step_to_parent_cgroup(__u32 step, struct walk* walk) {
  struct workspace* work = walk->work;
  struct kernfs_node* node = (void*)work->walk.node;
  struct kernfs_node* parent = bpf_core_field_exists(node->__parent)
                                   ? BPF_CORE_READ(node, __parent)
                                   : BPF_CORE_READ((struct kernfs_node___before_6_15*)node, parent);
  if (work->spelled_cgroup ? !parent : (__u64)node == shared.home.cgroup_root) return 1;
  if (!parent) {
    prepend(walk, "..", 2);  // outside the tracer's cgroup namespace
    return 1;
  }
  const char* name = BPF_CORE_READ(node, name);
  const long size =
      bpf_probe_read_kernel_str(&walk->text->bytes[WIRE_PATH], LONGEST_NAME + 1, name);
  work->walk.node = (__u64)parent;
  if (size > 0) prepend(walk, name, size - 1);
  return size <= 0;
}

// Appends one byte of the script's name, and resolves "." and ".." as text.
static long append_script_byte(__u32 step, struct walk* walk) {
  struct workspace* work = walk->work;
  struct text* text = walk->text;
  const __u32 end = text->end;
  const char last = text->bytes[(end - 1) & TEXT_MASK];
  if (work->compare.differs) {  // backing out of a directory
    if (last == '/' || end <= text->begin + 1) {
      work->compare.differs = 0;
    } else {
      text->end = end - 1;
    }
    text->name = text->end;
    return 0;
  }
  const char byte = work->filename[work->compare.at++ & TEXT_MASK];
  if (!byte || end >= TEXT_MASK) return 1;
  const __u32 length = end - text->name;
  if (byte == '/' && length == 0) return 0;
  if (byte == '/' && length <= 2 && last == '.' && text->bytes[text->name & TEXT_MASK] == '.') {
    work->compare.differs = length == 2 && text->name > text->begin + 1;
    text->end = text->name - work->compare.differs;
    return 0;
  }
  text->bytes[end & TEXT_MASK] = byte;
  text->end = end + 1;
  if (byte == '/') text->name = end + 1;
  return 0;
}

// Walks from a file, the working directory or a cgroup to the root. False if it does not get there.
static __always_inline bool walk_once(struct walk* walk, __u32 part, struct file* file) {
  struct workspace* work = walk->work;
  struct task_struct* task = task_of(work);
  walk->text->begin = WIRE_PATH;
  work->walk.unstored = 0;
  if (part == WIRE_CGROUP) {
    work->walk.node = work->spelled_cgroup ?: (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp, kn);
    // The kernel inlines a loop only if it has one callback, so clang must not merge the two.
    long steps = bpf_loop(MOST_STEPS, step_to_parent_cgroup, walk, 0);
    OPAQUE(steps);
    return steps < MOST_STEPS;
  }
  struct fs_struct* fs = BPF_CORE_READ(task, fs);
  struct path* from = file || part == WIRE_EXE ? FIELD(file, f_path) : FIELD(fs, pwd);
  work->walk.node = (__u64)BPF_CORE_READ(from, dentry);
  work->walk.mount = (__u64)BPF_CORE_READ(from, mnt);
  work->walk.root_node = (__u64)BPF_CORE_READ(fs, root.dentry);
  work->walk.root_mount = (__u64)BPF_CORE_READ(fs, root.mnt);
  return work->walk.node && bpf_loop(MOST_STEPS, step_to_parent_directory, walk, 0) < MOST_STEPS;
}

// A walk begins at the path's end, so a path that is too long takes a second one to keep its start.
static __always_inline void walk_to_root(struct walk* walk, __u32 part, struct file* file) {
  struct workspace* work = walk->work;
  struct text* text = walk->text;
  work->walk.to_drop = 0;
  bool arrived = walk_once(walk, part, file);
  if (READ_ONCE(work->walk.unstored)) {
    const __u64 name_size = file ? at_most(WIRE_PATH - text->name, LONGEST_NAME) : 0;
    bpf_probe_read_kernel(&text->bytes[WIRE_PATH], name_size, &text->bytes[text->name & TEXT_MASK]);
    work->walk.to_drop = work->walk.unstored - text->begin;
    arrived = arrived && walk_once(walk, part, file) && !READ_ONCE(work->walk.unstored);
    text->name = WIRE_PATH;
    text->end = WIRE_PATH + name_size;
    text->state = WIRE_TRUNCATED;
  }
  if (arrived) return;
  text->begin = WIRE_PATH;
  text->state = WIRE_UNREADABLE;
}

__noinline int read_text(struct workspace* work, __u32 part) {
  if (!work || part > WIRE_FILENAME || (work->filled & (1 << part))) return 0;
  work->filled |= 1 << part;
  struct walk walk = {work, &work->texts[at_most(part, WIRE_FILENAME)]};
  struct text* text = walk.text;
  text->begin = text->name = text->end = WIRE_PATH;
  text->state = 0;

  struct file* file = 0;
  if (part == WIRE_EXE) file = BPF_CORE_READ(task_of(work), mm, exe_file);
  if (part == WIRE_FILENAME) file = (void*)work->spelled_file;
  const bool is_given = part == WIRE_FILENAME && !file;
  if (!is_given || work->filename[0] != '/') walk_to_root(&walk, part, file);

  if (is_given) {
    text->bytes[WIRE_PATH] = '/';
    text->name = text->end = WIRE_PATH + 1;
    work->compare.at = work->compare.differs = 0;
    bpf_loop(4 * WIRE_PATH, append_script_byte, &walk, 0);
  } else if (READ_ONCE(text->begin) == WIRE_PATH && !text->state) {
    text->bytes[WIRE_PATH - 1] = '/';
    text->begin = WIRE_PATH - 1;
  }
  return 0;
}
