// The kind, the peer and the local address of beam:io. They are spelt here, and not by the tracer,
// so that --where and --by can compare them.
#include "hit.h"

#define GROUPS 8  // of an IPv6 address
#define MAPPED_IPV4 __builtin_bswap32(0xffff)
#define LONGEST_UNIX_PATH 108
#define MOST_PATH_STEPS 4096

static __always_inline struct spelt_text* next_text(struct hit* hit) {
  return (void*)payload_at(hit, hit->used);
}

static __always_inline int spell_kind(struct hit* hit) {
#define SPELL(word)                                            \
  __builtin_memcpy(next_text(hit)->bytes, word, sizeof(word)); \
  return length_word(sizeof(word) - 1)
  switch (hit->io.kind) {
    case IO_TCP: SPELL("tcp");
    case IO_UDP: SPELL("udp");
    case IO_UNIX: SPELL("unix");
    case IO_SOCKET: SPELL("socket");
    case IO_PIPE: SPELL("pipe");
    case IO_FILE: SPELL("file");
    default: return WIRE_UNREADABLE;
  }
#undef SPELL
}

// ---- Internet addresses ----

__noinline int append_ipv6_group(struct spelt_text* text, __u64 group) {
  if (!text) return 0;
#pragma unroll
  for (int shift = 12; shift >= 0; shift -= 4) {
    const __u64 digit = group >> shift & 0xf;
    if (group >> shift || !shift) append_letter(text, digit + (digit < 10 ? '0' : 'a' - 10));
  }
  return 0;
}

static __always_inline __u64 group_of(const struct io_endpoint* endpoint, __u64 position) {
  return __builtin_bswap16(((const __u16*)endpoint->address)[position]);
}

// A bit for each group that "::" stands for: the first of the longest runs of two or more zeros.
__noinline int omitted_groups(const struct io_endpoint* endpoint) {
  if (!endpoint) return 0;
  __u64 starts = 0;  // of the runs that have `length` groups
#pragma unroll
  for (int i = 0; i < GROUPS; i++) {
    __u64 less_one = group_of(endpoint, i) - 1;
    OPAQUE(less_one);
    starts |= less_one >> 63 << i;
  }
  __u64 length = 1;
  for (; length < GROUPS && starts & starts >> 1; length++) starts &= starts >> 1;
  return length < 2 ? 0 : (starts & -starts) * ((1 << length) - 1);
}

// As RFC 5952 has it.
__noinline int append_ipv6(struct spelt_text* text, const struct io_endpoint* endpoint) {
  if (!text || !endpoint) return 0;
  const __u32 omitted = omitted_groups(endpoint);
  append_letter(text, '[');
  for (__u64 i = 0; i < GROUPS; i++) {
    const bool follows_omitted = omitted << 1 >> i & 1;
    if (omitted >> i & 1) {
      if (follows_omitted) continue;
      append_letter(text, ':');
      append_letter(text, ':');
    } else {
      if (i > 0 && !follows_omitted) append_letter(text, ':');
      append_ipv6_group(text, group_of(endpoint, i));
    }
  }
  append_letter(text, ']');
  return 0;
}

__noinline int append_endpoint(struct spelt_text* text, const struct io_endpoint* endpoint) {
  if (!text || !endpoint) return 0;
  const __u32* words = endpoint->address;
  if (words[0] || words[1] || words[2] != MAPPED_IPV4) {
    append_ipv6(text, endpoint);
  } else {
    for (int i = 0; i < 4; i++) {
      if (i > 0) append_letter(text, '.');
      append_beam_number(text, ((const __u8*)&words[3])[i]);
    }
  }
  append_letter(text, ':');
  return append_beam_number(text, __builtin_bswap16(endpoint->port));
}

static __always_inline void set_ipv4(struct io_endpoint* endpoint, __u32 address) {
  endpoint->address[0] = endpoint->address[1] = 0;
  endpoint->address[2] = MAPPED_IPV4;
  endpoint->address[3] = address;
}

// These fill `io.endpoint`. They return 0, or else the length word of a text without a value.
__noinline int read_given_endpoint(struct hit* hit) {
  if (!hit) return WIRE_UNREADABLE;
  struct io_hit* io = &hit->io;
  if (bpf_copy_from_user(io->words, sizeof(__u64), (void*)io->peer)) return WIRE_UNREADABLE;
  const __u16 family = io->words[0];
  io->endpoint.port = (__u16)(io->words[0] >> 16);
  set_ipv4(&io->endpoint, io->words[0] >> 32);
  if (family != AF_INET6) return family == AF_INET ? 0 : WIRE_NULL;
  const long error = bpf_copy_from_user(io->endpoint.address, sizeof(io->endpoint.address),
                                        (void*)io->peer + sizeof(__u64));
  return error ? WIRE_UNREADABLE : 0;
}

static __always_inline int read_endpoint(struct io_hit* io, bool is_local) {
  struct sock_common* socket = (void*)io->socket;
  // Unlike skc_num, the local port here outlasts a reset.
  io->endpoint.port = is_local ? BPF_CORE_READ((struct inet_sock*)socket, inet_sport)
                               : BPF_CORE_READ(socket, skc_dport);
  if (BPF_CORE_READ(socket, skc_family) == AF_INET) {
    set_ipv4(&io->endpoint,
             is_local ? BPF_CORE_READ(socket, skc_rcv_saddr) : BPF_CORE_READ(socket, skc_daddr));
  } else if (bpf_core_field_exists(socket->skc_v6_daddr)) {
    bpf_probe_read_kernel(io->endpoint.address, sizeof(io->endpoint.address),
                          is_local ? FIELD(socket, skc_v6_rcv_saddr) : FIELD(socket, skc_v6_daddr));
  }
  return io->endpoint.port ? 0 : WIRE_NULL;
}

__noinline int find_endpoint(struct hit* hit, __u32 is_local) {
  if (!hit) return WIRE_UNREADABLE;
  struct io_hit* io = &hit->io;
  struct sock* socket = (void*)io->socket;
  const __u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);
  if (family != AF_INET && family != AF_INET6) return WIRE_NULL;
  // A stream ignores the address that a call is given. A raw socket has no ports.
  const __u16 type = BPF_CORE_READ(socket, sk_type);
  if (type == SOCK_RAW) return WIRE_NULL;
  if (is_local || type == SOCK_STREAM || !io->peer) return read_endpoint(io, is_local);
  return io->has_many_peers ? WIRE_NULL : read_given_endpoint(hit);
}

// ---- Paths ----

// An abstract name is written with "@" for its first byte.
__noinline int spell_unix_address(__u32 slot, __u32 is_local) {
  struct hit* hit = hit_in(slot);
  if (!hit || !bpf_core_type_exists(struct unix_sock)) return WIRE_NULL;
  struct unix_sock* socket = (void*)hit->io.socket;
  if (!is_local) {
    // A datagram can be sent to another than the socket's peer.
    if (hit->io.peer && BPF_CORE_READ((struct sock*)socket, sk_type) == SOCK_DGRAM)
      return WIRE_NULL;
    socket = (void*)BPF_CORE_READ(socket, peer);
  }
  struct unix_address* address = socket ? BPF_CORE_READ(socket, addr) : 0;
  if (!address) return WIRE_NULL;
  char* text = next_text(hit)->bytes;
  const __u64 length = at_most(BPF_CORE_READ(address, len) - sizeof(__u16), LONGEST_UNIX_PATH + 1);
  if (bpf_probe_read_kernel(text, length, FIELD(address, name) + sizeof(__u16))) {
    return WIRE_UNREADABLE;
  }
  if (text[0]) return length_word(length - 1);
  text[0] = '@';
  return length_word(length);
}

struct io_walk {
  struct hit* hit;
};

// The first walk adds up the path's length. The second takes that down again, and so knows where
// each name goes.
static long step_up_from_file(__u32 step, struct io_walk* context) {
  struct hit* hit = context->hit;
  typeof(hit->io.walk)* walk = &hit->io.walk;
  struct dentry* node = (void*)walk->node;
  if (walk->node == walk->root_node && walk->mount == walk->root_mount) return 1;
  struct vfsmount* mounted = (void*)walk->mount;
  if (node == BPF_CORE_READ(mounted, mnt_root)) {
    struct mount* mount = CONTAINER(mounted, struct mount, mnt);
    struct mount* parent = BPF_CORE_READ(mount, mnt_parent);
    walk->node = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
    walk->mount = (__u64)FIELD(parent, mnt);
    return !parent || parent == mount;
  }
  walk->node = (__u64)BPF_CORE_READ(node, d_parent);
  if (!walk->node || walk->node == (__u64)node) return 1;  // a pipe or a memfd has no path
  const __u32 length = BPF_CORE_READ(node, d_name.len);
  walk->length += walk->is_writing ? -(length + 1) : length + 1;
  if (!walk->is_writing || walk->length >= settings.max_string) return 0;
  const void* name = BPF_CORE_READ(node, d_name.name);
  *payload_at(hit, hit->used + sizeof(__u32) + walk->length) = '/';
  bpf_probe_read_kernel(payload_at(hit, hit->used + sizeof(__u32) + walk->length + 1),
                        at_most(length, settings.max_string), name);
  return 0;
}

__noinline int walk_up_from_file(__u32 slot, __u32 is_writing) {
  struct io_walk context = {hit_in(slot)};
  if (!context.hit) return 0;
  struct io_hit* io = &context.hit->io;
  struct fs_struct* fs = bpf_get_current_task_btf()->fs;
  struct file* file = (void*)io->file;
  io->walk.root_node = (__u64)BPF_CORE_READ(fs, root.dentry);
  io->walk.root_mount = (__u64)BPF_CORE_READ(fs, root.mnt);
  io->walk.node = (__u64)BPF_CORE_READ(file, f_path.dentry);
  io->walk.mount = (__u64)BPF_CORE_READ(file, f_path.mnt);
  io->walk.is_writing = is_writing;
  return bpf_loop(MOST_PATH_STEPS, step_up_from_file, &context, 0) < MOST_PATH_STEPS;
}

static __always_inline int spell_path(struct hit* hit) {
  hit->io.walk.length = 0;
  if (!walk_up_from_file(hit->slot, false)) return WIRE_UNREADABLE;
  const __u32 length = READ_ONCE(hit->io.walk.length);
  if (!length) return WIRE_NULL;
  // The two walks differ if the file was renamed between them.
  const bool agree = walk_up_from_file(hit->slot, true) && !READ_ONCE(hit->io.walk.length);
  return agree ? length_word(length) : WIRE_UNREADABLE;
}

__noinline int spell_io_text(__u32 slot, __u64 which) {
  struct hit* hit = settings.beam ? hit_in(slot) : 0;
  if (!hit || hit->io.kind == IO_UNKNOWN) return WIRE_UNREADABLE;
  if (which == WIRE_IO_KIND) return spell_kind(hit);
  const bool is_local = which == WIRE_IO_LOCAL;
  if (hit->io.kind == IO_UNIX) return spell_unix_address(slot, is_local);
  if (hit->io.socket) {
    const int no_value = find_endpoint(hit, is_local);
    if (no_value) return no_value;
    struct spelt_text* text = next_text(hit);
    text->length = 0;
    append_endpoint(text, &hit->io.endpoint);
    return length_word(text->length);
  }
  if (is_local) return WIRE_NULL;
  const __u64 port_name = hit->registers[WIRE_BEAM_PORT_NAME];
  if (hit->io.kind != IO_PIPE || !port_name) return spell_path(hit);
  const int size = read_text_slowly(slot, port_name);
  return size > 0 ? length_word(size - 1) : WIRE_UNREADABLE;
}
