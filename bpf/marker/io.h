// What a hit of beam:io keeps in its slot, and the steps that io*.bpf.c take for it.
#pragma once

#include "shared/kernel.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFIFO 0010000
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10 };
enum { SOCK_STREAM = 1, SOCK_DGRAM = 2, SOCK_RAW = 3 };
enum { IPPROTO_TCP = 6, IPPROTO_UDP = 17, IPPROTO_MPTCP = 262 };

// More of the kernel's types, as in kernel.h.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct in6_addr {
  char unused;
};

struct sock_common {
  __u32 skc_daddr, skc_rcv_saddr;
  __u16 skc_dport;
  unsigned short skc_family;
  struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
  struct sock_common __sk_common;
  __u16 sk_type, sk_protocol;
};

struct socket {
  struct sock* sk;
};

struct inet_sock {
  __u16 inet_sport;
};

struct sockaddr_un {
  char unused;
};

struct unix_address {
  int len;
  struct sockaddr_un name[1];
};

struct unix_sock {
  struct unix_address* addr;
  struct sock* peer;
};

#pragma clang attribute pop

enum io_kind { IO_UNKNOWN, IO_TCP, IO_UDP, IO_UNIX, IO_SOCKET, IO_PIPE, IO_FILE };

// An AF_INET or AF_INET6 address. The first is mapped into the second's form.
struct io_endpoint {
  __u32 address[4];  // in network order, as is the port
  __u32 port;
};

struct io_hit {
  __u64 file;
  __u64 socket;  // its struct sock; 0 for any other file
  __u64 peer;    // in the target: the sockaddr that the call was given, or 0
  __u32 kind;
  __u32 has_many_peers;
  __u64 words[4];  // the last that were read of the target
  struct io_endpoint endpoint;
  struct {
    __u64 node, mount, root_node, root_mount;
    __u32 length, is_writing;
  } walk;
};

// io.bpf.c. These return an outcome.
int note_for_io(__u32 slot);  // at a context or a call, whose operands have been evaluated
int finish_io(__u32 slot);    // at a result: SENT if bytes moved, and the operands can be evaluated

// io_texts.bpf.c. Writes a wire_io_text at the end of the payload, and returns its length word.
int spell_io_text(__u32 slot, __u64 which);
