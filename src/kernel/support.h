// What the running kernel offers. The probes touch only this process.
#pragma once

#include <bpf/bpf.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "base/handle.h"
#include "kernel/links.h"
#include "proctap/error.h"
#include "proctap/options.h"

namespace proctap::kernel {

// BPF_TRACE_UPROBE_MULTI, which the headers of Linux 6.1 lack.
inline constexpr auto kUprobeMulti = 48U;

// For a mapping that fails for want of locked memory.
inline constexpr const char* kLockedMemoryHint =
    "raise the limit on locked memory: ulimit -l, LimitMEMLOCK= in a unit, or --ulimit memlock= "
    "for a container";

bool linux_is_at_least(long major, long minor);

Result<> check_privileges();
Result<> check_btf();
Result<> check_sleepable();

// The link type to use, or why the wanted one is not to be had.
Result<LinkSupport> choose_links(LinkType wanted);

// A uprobe program that does nothing.
Fd load_empty_uprobe(bool multi, bool sleepable);

struct MultiSites {
  std::span<const std::uint64_t> offsets, semaphores, cookies;
};

// A descriptor, or an empty one with errno set. A `pid` of 0 is every process.
Fd create_multi_link(int program, const char* path, const MultiSites& sites, int pid);

// Finds out, once, for Links::optimises_long_nops.
bool optimises_long_nops();

// Whether this kernel can probe an x86-64 nop of several bytes without harm to the target.
Result<> check_long_nop(std::string_view nop);

}  // namespace proctap::kernel
