// The limit on open files.
#pragma once

#include <sys/resource.h>

namespace proctap {

// Raises this process's soft limit to its hard limit. A failure shows later, as EMFILE.
inline void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace proctap
