// A target with more busy threads than there are processors would starve the tracer, which then
// loses its hits. So the tracer may run ahead of ordinary processes.
#pragma once

#include <linux/capability.h>
#include <sys/resource.h>

#include "base/capabilities.h"

namespace proctap {

inline bool priority_is_raised = false;

// For this thread and those that it starts. A niceness that the user has chosen stands.
inline void raise_priority() {
  constexpr int kNiceness = -10;
  priority_is_raised = has_capability(CAP_SYS_NICE) && !restricted_user() &&
                       ::getpriority(PRIO_PROCESS, 0) == 0 &&
                       ::setpriority(PRIO_PROCESS, 0, kNiceness) == 0;
}

// For a launched command. Safe after fork.
inline void restore_priority() {
  if (priority_is_raised) ::setpriority(PRIO_PROCESS, 0, 0);
}

}  // namespace proctap
