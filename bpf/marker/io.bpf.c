// beam:io. One event takes three hits of a thread; src/beam/io_sites.h says where they are.
#include "hit.h"

#if defined(__TARGET_ARCH_x86)
enum { RESULT = 10 };
#elif defined(__TARGET_ARCH_arm64)
enum { RESULT = 0 };
#endif

#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000
#define MMSGHDR_SIZE 64
#define LENGTH_IN_MMSGHDR 56
#define MOST_MESSAGES 1024  // UIO_MAXIOV
#define NOT_AN_ID 1         // which is spelt as unreadable

// A hit that was lost would leave the previous one's values here. So each half is valid only for as
// long as its epoch is the current one.
struct io_thread {
  struct {
    __u64 epoch, process, port, port_name;
  } context;
  struct {
    __u64 epoch, address;
    __u32 fd;
    __u16 form, is_pending;
  } call;
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct io_thread);
} io_threads SEC(".maps");

static __always_inline __u64 call_epoch(void) {
  return READ_ONCE(shared.lost[WIRE_LOST_RECURSION]);
}

// Contexts also go unseen while a reload has taken the marker away.
static __always_inline __u64 context_epoch(void) {
  return call_epoch() + shared.rules[READ_ONCE(shared.active_rules) & 1].generation;
}

static __always_inline struct io_thread* this_thread(void) {
  return bpf_task_storage_get(&io_threads, bpf_get_current_task_btf(), 0,
                              BPF_LOCAL_STORAGE_GET_F_CREATE);
}

__noinline int note_for_io(__u32 slot) {
  struct hit* hit = settings.beam ? hit_in(slot) : 0;
  const struct wire_spec* spec = hit ? spec_of(hit) : 0;
  struct io_thread* thread = spec ? this_thread() : 0;
  if (!thread) return WIRE_LOST_RECURSION;
  const __u64* values = hit->values;
  if (spec->beam.flags & WIRE_BEAM_IO_CALL) {
    thread->call.epoch = call_epoch();
    thread->call.fd = values[WIRE_IO_FD];
    thread->call.address = values[WIRE_IO_ADDRESS];
    thread->call.form = values[WIRE_IO_FORM];
    thread->call.is_pending = !(values[WIRE_IO_FLAGS] & (MSG_PEEK | MSG_ERRQUEUE));
    return IGNORED;
  }
  const __u32 unread = hit->header.unreadable;
  thread->context.epoch = context_epoch();
  thread->context.process = unread >> WIRE_IO_PROCESS & 1 ? NOT_AN_ID : values[WIRE_IO_PROCESS];
  thread->context.port = unread >> WIRE_IO_PORT & 1 ? NOT_AN_ID : values[WIRE_IO_PORT];
  thread->context.port_name = unread >> WIRE_IO_PORT_NAME & 1 ? 0 : values[WIRE_IO_PORT_NAME];
  return IGNORED;
}

static __always_inline __u32 kind_of_socket(struct sock* socket) {
  const __u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);
  if (family == AF_UNIX) return IO_UNIX;
  if (family != AF_INET && family != AF_INET6) return IO_SOCKET;
  const __u16 type = BPF_CORE_READ(socket, sk_type);
  const __u16 protocol = BPF_CORE_READ(socket, sk_protocol);
  if (type == SOCK_DGRAM && protocol == IPPROTO_UDP) return IO_UDP;
  const bool is_tcp = protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP;
  return type == SOCK_STREAM && is_tcp ? IO_TCP : IO_SOCKET;
}

// The VM does not close a descriptor while one of its threads uses it.
__noinline int identify_io_file(struct hit* hit, __u32 fd) {
  if (!hit) return 0;
  struct io_hit* io = &hit->io;
  io->file = io->socket = 0;
  io->kind = IO_UNKNOWN;
  struct fdtable* table = bpf_get_current_task_btf()->files->fdt;
  if (fd >= table->max_fds) return 0;
  bpf_probe_read_kernel(&io->file, sizeof(io->file), BPF_CORE_READ(table, fd) + fd);
  struct file* file = (void*)io->file;
  if (!file) return 0;
  const __u32 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
  io->kind = type == S_IFIFO ? IO_PIPE : IO_FILE;
  if (type != S_IFSOCK) return 0;
  struct socket* outer = BPF_CORE_READ(file, private_data);
  struct sock* socket = BPF_CORE_READ(outer, sk);
  io->socket = (__u64)socket;
  io->kind = kind_of_socket(socket);
  return 0;
}

// The msg_name of a msghdr, or 0 if that has no address.
static __always_inline __u64 name_in_message(struct io_hit* io, __u64 message) {
  if (bpf_copy_from_user(io->words, 2 * sizeof(__u64), (void*)message)) io->has_many_peers = true;
  return (__u32)io->words[1] ? io->words[0] : 0;
}

// Turns the result from a number of messages into their bytes.
__noinline int add_up_messages(struct hit* hit, __u64 messages) {
  if (!hit) return 0;
  struct io_hit* io = &hit->io;
  io->words[2] = hit->registers[RESULT];
  hit->registers[RESULT] = 0;
  io->peer = name_in_message(io, messages);
  io->has_many_peers |= io->peer && io->words[2] > 1;
  for (__u64 i = 0; i < MOST_MESSAGES && i < READ_ONCE(io->words[2]); i++) {
    bpf_copy_from_user(io->words, sizeof(__u32),
                       (void*)messages + i * MMSGHDR_SIZE + LENGTH_IN_MMSGHDR);
    hit->registers[RESULT] += (__u32)io->words[0];
  }
  return 0;
}

__noinline int finish_io(__u32 slot) {
  struct hit* hit = settings.beam ? hit_in(slot) : 0;
  struct io_thread* thread = hit ? this_thread() : 0;
  if (!thread) return WIRE_LOST_RECURSION;
  // Other paths than the call's can lead here.
  if (!thread->call.is_pending) return IGNORED;
  thread->call.is_pending = false;
  if (thread->call.form == WIRE_IO_MESSAGES) hit->registers[RESULT] = (__s32)hit->registers[RESULT];
  if ((__s64)hit->registers[RESULT] <= 0) return IGNORED;
  if (thread->call.epoch != call_epoch()) return WIRE_LOST_RECURSION;

  const bool is_current = thread->context.epoch == context_epoch();
  hit->registers[WIRE_BEAM_OWNER] = is_current ? thread->context.process : 0;
  hit->registers[WIRE_BEAM_PORT_ID] = is_current ? thread->context.port : 0;
  hit->registers[WIRE_BEAM_PORT_NAME] = is_current ? thread->context.port_name : 0;
  identify_io_file(hit, thread->call.fd);
  hit->io.has_many_peers = false;
  hit->io.peer = thread->call.address;
  if (thread->call.form == WIRE_IO_MESSAGE) hit->io.peer = name_in_message(&hit->io, hit->io.peer);
  if (thread->call.form == WIRE_IO_MESSAGES) add_up_messages(hit, hit->io.peer);
  return SENT;
}
