// A link puts breakpoints on sites of one file, and has their hits run the marker program.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/handle.h"
#include "proctap/error.h"

namespace proctap::kernel {

struct Probe {
  std::uint64_t offset = 0, semaphore_offset = 0;
  std::uint32_t spec = 0;

  bool operator==(const Probe&) const = default;
};

struct LinkScope {
  std::int32_t pid = 0;   // the only process whose hits count; 0: any target
  bool file_wide = true;  // other processes pay the trap too
};

struct LinkSupport {
  bool multi = false;      // one link for all the sites of a file
  bool pid_filter = true;  // a link for one process reaches all its threads
};

// Give it back to Links::remove.
struct Link {
  std::uint32_t id = 0;
  std::vector<Fd> descriptors{};
  std::shared_ptr<const Fd> file{};  // stays open until the breakpoints are out
};

class Links {
 public:
  virtual ~Links() = default;

  [[nodiscard]] virtual LinkSupport support() const = 0;
  // Whether the kernel turns a probe on a 10-byte nop into a call, which is cheaper than a trap.
  [[nodiscard]] virtual bool optimises_long_nops() const = 0;

  // The error's cause is the kernel's answer alone.
  virtual Result<Link> attach(std::shared_ptr<const Fd> file, std::span<const Probe> probes,
                              LinkScope scope) = 0;
  // No hit goes through the link after this. Its breakpoints are taken out a little later.
  virtual void remove(Link link) = 0;

  // Between these two, removed links go on working at the sites that no new link has taken over,
  // so that a hit is neither lost nor doubled. Remove the old link before attaching the new.
  virtual void begin_handover() = 0;
  virtual void end_handover() = 0;

  // For a link of one process: takes its breakpoints, and the counts on its semaphores, out of the
  // processes that have inherited them and have no link of their own. It is done a little later.
  virtual void clean_strays(std::shared_ptr<const Fd> file, std::span<const Probe> probes,
                            std::int32_t pid) = 0;
  // Whether the kernel has yet to finish any removal or cleaning.
  virtual bool is_closing() = 0;

  // From now on a target's fork wakes the tracer at once: the child needs a link, or cleaning.
  virtual void wake_at_forks() = 0;
};

}  // namespace proctap::kernel
