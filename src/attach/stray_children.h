// A fork copies a target's breakpoints and raised semaphores into its child. If their link is for
// the target alone, the child would pay for hits that nobody wants until it execs. This says when
// to have the kernel take them out, which it does for all of a link's strays at once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "target/procfs.h"

namespace proctap::attach {

class StrayChildren {
 public:
  void add(target::Pid parent, target::Pid child, std::uint64_t now) {
    // By then most children have made their exec, and need nothing.
    if (children_.empty()) due_ns_ = std::max(due_ns_, now + kWait);
    std::vector<target::Pid>& children = children_[parent];
    if (children.size() <= kMostAsked) children.push_back(child);
  }

  [[nodiscard]] std::uint64_t due_ns() const { return children_.empty() ? UINT64_MAX : due_ns_; }
  void postpone(std::uint64_t now) { due_ns_ = now + kWait; }

  // The parents whose links need cleaning. A child that has ended may have left its own children.
  std::set<target::Pid> take_parents(std::uint64_t now) {
    std::set<target::Pid> parents;
    for (const auto& [parent, children] : std::exchange(children_, {})) {
      if (children.size() > kMostAsked || !std::ranges::all_of(children, target::has_executed)) {
        parents.insert(parent);
      }
    }
    if (!parents.empty()) due_ns_ = now + kRest;
    return parents;
  }

 private:
  static constexpr std::uint64_t kWait = 10 * kMillisecond;
  // The kernel walks all the processes that map the file, so a forking server is not cleaned at
  // every fork.
  static constexpr std::uint64_t kRest = 200 * kMillisecond;
  static constexpr std::size_t kMostAsked = 16;

  std::map<target::Pid, std::vector<target::Pid>> children_;  // by parent
  std::uint64_t due_ns_ = 0;
};

}  // namespace proctap::attach
