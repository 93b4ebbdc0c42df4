// All the programs that deal with processes, as one unit: the linker of libbpf 1.1 refuses a
// kernel function that two units declare.
#include "shared/kernel.h"

// Linux 6.1 gets an object of its own. To find out that a weak function is missing, libbpf reads
// the BTF of every module, which needs CAP_SYS_ADMIN.
#ifndef WITHOUT_CASTS
extern void* bpf_rdonly_cast(const void* address, __u32 type) __ksym;

// From Linux 6.2 any address can be cast to a kernel type. A word is then read by one guarded
// load, at a tenth of the helper's cost. Any type that begins with a plain word will do.
static __always_inline void read_kernel_word(void* word, __u32 size, const void* address) {
  if (size == 4 || size == 8) {
    const void* guarded = bpf_rdonly_cast(address, bpf_core_type_id_kernel(struct rb_node));
    if (size == 4) *(__u32*)word = *(const __u32*)guarded;
    if (size == 8) *(__u64*)word = *(const __u64*)guarded;
  } else {
    bpf_probe_read_kernel(word, size, address);
  }
}

// BPF_CORE_READ builds on this.
#undef bpf_core_read
#define bpf_core_read(to, size, from) \
  read_kernel_word(to, size, __builtin_preserve_access_index(from))
#else
#define read_kernel_word bpf_probe_read_kernel
#endif

// clang-format off
#include "paths.bpf.h"
#include "glob.bpf.h"
#include "program.bpf.h"
#include "match.bpf.h"
#include "record.bpf.h"
#include "memory.bpf.h"
#include "fork.bpf.h"
#include "exec.bpf.h"
#include "exit.bpf.h"
#include "failed_exec.bpf.h"
#include "mappings.bpf.h"
#include "fault.bpf.h"
#include "oom.bpf.h"
#include "signal.bpf.h"
#include "rename.bpf.h"
#include "cgroup.bpf.h"
#include "scan.bpf.h"
// clang-format on
