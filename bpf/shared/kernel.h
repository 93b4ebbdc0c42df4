// The kernel's types, reduced to the fields that are read. CO-RE finds their offsets at load, so
// the build needs no kernel's BTF. Each type that a read starts from adds about 2 ms to the start.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000
#define SIGNAL_GROUP_EXIT 0x00000004
#define AT_BASE 7
#define AT_EXECFN 31
#define OPENED_FOR_EXEC 0x20  // __FMODE_EXEC
#define MAX_PID_NS_LEVEL 32
#define EBUSY 16
#define EEXIST 17
#define SMALLEST_PAGE 4096
#define VM_WRITE 2

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
  int counter;
} atomic_t;

typedef struct {
  __u32 val;
} kuid_t;

typedef struct {
  __u32 val;
} kgid_t;

struct list_head {
  struct list_head* next;
};

struct qstr {
  __u32 len;
  const unsigned char* name;
};

struct inode {
  unsigned short i_mode;
  unsigned long i_ino;
  long long i_size;
  atomic_t i_writecount;
};

struct dentry {
  struct dentry* d_parent;
  struct qstr d_name;
  struct inode* d_inode;
};

struct vfsmount {
  struct dentry* mnt_root;
};

struct mount {
  struct mount* mnt_parent;
  struct dentry* mnt_mountpoint;
  struct vfsmount mnt;
};

struct path {
  struct vfsmount* mnt;
  struct dentry* dentry;
};

struct callback_head {
  struct callback_head* next;
};

struct file___before_6_8 {
  struct callback_head f_rcuhead;
};

struct file {
  struct callback_head f_task_work;
  unsigned int f_flags;
  struct path f_path;
  struct inode* f_inode;
  void* private_data;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

struct fs_struct {
  struct path root, pwd;
};

struct maple_range_64 {
  unsigned long pivot[1];
  void* slot[1];
};

struct maple_arange_64 {
  void* slot[1];
};

struct maple_tree {
  void* ma_root;
};

struct vm_area_struct {
  unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
  struct file* vm_file;
  struct anon_vma* anon_vma;
};

struct mm_struct {
  struct maple_tree mm_mt;
  struct file* exe_file;
  unsigned long arg_start, arg_end, env_start, env_end, hiwater_rss;
  unsigned long start_code, end_code, start_data, end_data, start_stack;
  unsigned long saved_auxv[1];
  struct {
    unsigned int sequence;
  } mm_lock_seq;
};

struct mm_struct___before_6_14 {
  int mm_lock_seq;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct cred {
  kuid_t uid, suid, euid;
  kgid_t gid, sgid, egid;
};

struct kernfs_node {
  struct kernfs_node* __parent;
  const char* name;
};

struct kernfs_node___before_6_15 {
  struct kernfs_node* parent;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
};

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
};

struct page_counter {
  unsigned long max;
};

struct mem_cgroup {
  struct cgroup_subsys_state css;
  struct page_counter memory;
};

struct oom_control {
  struct zonelist* zonelist;
  void* nodemask;
  struct mem_cgroup* memcg;
  unsigned long totalpages;
  struct task_struct* chosen;
};

struct css_set {
  struct cgroup* dfl_cgrp;
};

struct cgroup_namespace {
  struct css_set* root_cset;
};

struct nsproxy {
  struct mnt_namespace* mnt_ns;
  struct cgroup_namespace* cgroup_ns;
};

struct sigaction {
  void* sa_handler;
};

struct k_sigaction {
  struct sigaction sa;
};

struct sighand_struct {
  struct k_sigaction action[1];
};

struct signal_struct {
  atomic_t live;
  int nr_threads;
  struct list_head thread_head;
  int group_exit_code;
  struct task_struct* group_exec_task;
  unsigned int flags;
  __u64 utime, stime;
  unsigned long maxrss;
  unsigned long long sum_sched_runtime;
  struct mm_struct* oom_mm;
};

struct signal_struct___before_5_17 {
  struct task_struct* group_exit_task;
};

struct rq {
  __u64 clock, clock_task;
};

struct cfs_rq {
  struct rq* rq;
};

struct sched_entity {
  __u64 exec_start, sum_exec_runtime;
  struct cfs_rq* cfs_rq;
};

struct thread_struct {
#if defined(__TARGET_ARCH_x86)
  unsigned long fsbase;
#else
  struct {
    unsigned long tp_value;
  } uw;
#endif
};

struct task_struct {
  unsigned int flags, ptrace;
  struct sched_entity se;
  struct mm_struct* mm;
  int exit_code;
  unsigned int in_execve : 1;
  int pid, tgid;
  struct task_struct *real_parent, *group_leader;
  struct pid* thread_pid;
  struct list_head thread_node;
  __u64 utime, stime, start_boottime, self_exec_id;
  const struct cred* real_cred;
  char comm[16];
  struct fs_struct* fs;
  struct files_struct* files;
  struct nsproxy* nsproxy;
  struct signal_struct* signal;
  struct sighand_struct* sighand;
  struct css_set* cgroups;
  struct callback_head* task_works;
  unsigned long sas_ss_sp, sas_ss_size;
  struct thread_struct thread;
};

struct linux_binprm {
  unsigned int have_execfd : 1;
  const char *filename, *interp;
};

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

struct rb_node {
  unsigned long __rb_parent_color;
};

struct bpf_ringbuf {
  unsigned long consumer_pos, producer_pos;
};

struct bpf_ringbuf_map {
  struct bpf_ringbuf* rb;
};

#pragma clang attribute pop

// The address of a member, without reading the object.
#define FIELD(pointer, member) \
  ((void*)(pointer) + __builtin_preserve_field_info((pointer)->member, BPF_FIELD_BYTE_OFFSET))

#define CONTAINER(address, type, member)                                      \
  ((type*)((void*)(address)-__builtin_preserve_field_info(((type*)0)->member, \
                                                          BPF_FIELD_BYTE_OFFSET)))

// Keeps the compiler from reasoning about a value, so that the verifier sees the check as written.
#define OPAQUE(variable) asm volatile("" : "+r"(variable))
#define READ_ONCE(place) (*(volatile typeof(place)*)&(place))
#define WRITE_ONCE(place, value) (*(volatile typeof(place)*)&(place) = (value))

static __always_inline __u64 at_most(__u64 value, __u64 limit) {
  OPAQUE(value);
  if (value > limit) value = limit;
  OPAQUE(value);
  return value;
}
