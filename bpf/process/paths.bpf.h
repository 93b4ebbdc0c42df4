// Spelling out a task's executable, directory, cgroup and script.
#pragma once

#include "process.h"

// One step for each component and each mount.
#define MOST_STEPS WIRE_PATH

struct walk {
  struct workspace* work;
  struct text* text;
};

// Puts "/name" in front. False if the path is too long.
static __always_inline bool prepend(struct text* text, const void* name, __u64 length) {
  const __u32 begin = text->begin;
  length = at_most(length, LONGEST_NAME);
  if (length + 1 > begin) {
    text->state = WIRE_TRUNCATED;
    return false;
  }
  __u32 at = begin - length;
  OPAQUE(at);
  // The 6.12 verifier has forgotten the length's bounds by now.
  bpf_probe_read_kernel(&text->bytes[at & TEXT_MASK], at_most(length, LONGEST_NAME), name);
  text->bytes[(at - 1) & TEXT_MASK] = '/';
  if (begin == WIRE_PATH) text->name = at;
  text->begin = at - 1;
  return true;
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
  if (!prepend(walk->text, BPF_CORE_READ(node, d_name.name), BPF_CORE_READ(node, d_name.len))) {
    return 1;
  }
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
  if ((__u64)node == shared.home.cgroup_root) return 1;
  if (!parent) {
    prepend(walk->text, "..", 2);  // outside the tracer's cgroup namespace
    return 1;
  }
  const char* name = BPF_CORE_READ(node, name);
  const long size =
      bpf_probe_read_kernel_str(&walk->text->bytes[WIRE_PATH], LONGEST_NAME + 1, name);
  work->walk.node = (__u64)parent;
  return size <= 0 || !prepend(walk->text, name, size - 1);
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

static __always_inline void walk_to_root(struct walk* walk, struct path* from,
                                         struct fs_struct* fs) {
  struct workspace* work = walk->work;
  work->walk.node = (__u64)BPF_CORE_READ(from, dentry);
  work->walk.mount = (__u64)BPF_CORE_READ(from, mnt);
  work->walk.root_node = (__u64)BPF_CORE_READ(fs, root.dentry);
  work->walk.root_mount = (__u64)BPF_CORE_READ(fs, root.mnt);
  if (work->walk.node) {
    bpf_loop(MOST_STEPS, step_to_parent_directory, walk, 0);
  } else {
    walk->text->state = WIRE_UNREADABLE;
  }
}

__noinline int read_text(struct workspace* work, __u32 part) {
  if (!work || part > WIRE_FILENAME || (work->filled & (1 << part))) return 0;
  work->filled |= 1 << part;
  struct walk walk = {work, &work->texts[at_most(part, WIRE_FILENAME)]};
  struct text* text = walk.text;
  text->begin = text->name = text->end = WIRE_PATH;
  text->state = 0;

  struct task_struct* task = task_of(work);
  struct fs_struct* fs = BPF_CORE_READ(task, fs);
  if (part == WIRE_CGROUP) {
    work->walk.node = (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp, kn);
    bpf_loop(MOST_STEPS, step_to_parent_cgroup, &walk, 0);
  } else if (part != WIRE_FILENAME || work->filename[0] != '/') {
    struct file* exe = BPF_CORE_READ(task, mm, exe_file);
    walk_to_root(&walk, part == WIRE_EXE ? FIELD(exe, f_path) : FIELD(fs, pwd), fs);
  }

  if (part == WIRE_FILENAME) {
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
