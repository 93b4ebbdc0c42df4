// The sites of beam:io. No callback is told how many bytes moved, so the VM's own calls of recv,
// writev and their like are probed. An event takes three hits of one thread:
//
//   context  the entry of a built-in driver's callback, or of a NIF that reads or writes. It notes
//            the port and the process.
//   call     the call of the C library. It notes the descriptor, and any address that is given.
//   result   just after that call. It is the event, and the kernel names the descriptor's peer.
//
// A context lasts until the thread's next one. That is right because every call that is probed lies
// below some context. The VM also uses plain read and write for itself, as to wake a scheduler, so
// those two are probed only where a context is seen to lead.
#pragma once

#include <span>
#include <string>

#include "beam/drivers.h"
#include "beam/io_calls.h"
#include "sites/site.h"

namespace proctap::beam {

inline constexpr const char* kIoMarker = "io";

// What cannot be probed is among the skipped sites. Warnings start with `path`.
void add_io_sites(const Image& vm, std::span<const Callback> callbacks,
                  std::span<const IoCall> calls, const std::string& path, FileSites& file);

}  // namespace proctap::beam
