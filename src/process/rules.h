// Selectors, turned into the rules that the kernel matches processes with.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/handle.h"
#include "proctap/error.h"
#include "proctap/options.h"
#include "wire.h"

namespace proctap::process {

// Paths are resolved when the rules are made, so make them again to follow an upgrade.
struct Rules {
  std::unique_ptr<wire_rules> wire = std::make_unique<wire_rules>();
  std::vector<Fd> pins;                  // keep the inodes in `wire` from being reused
  std::vector<std::string> files;        // the executables that are selected by path
  std::vector<std::string> directories;  // where a change can alter the rules
  std::vector<Error> warnings;
  std::vector<Error> missing;  // cgroups and containers that do not exist yet
};

// Whether processes that do not exist yet can be selected other than by descent.
inline bool is_open_ended(const Selectors& selectors) {
  return selectors.all || !selectors.exe.empty() || !selectors.cgroup.empty() ||
         !selectors.container.empty();
}

// Whether the only targets are those given by pid, and the command itself.
inline bool has_fixed_targets(const Options& options) {
  return !is_open_ended(options.selectors) && !options.selectors.follow &&
         (options.command.argv.empty() || options.command.no_follow);
}

struct NumberedSelector {
  std::string_view option;
  std::string text;

  auto operator<=>(const NumberedSelector&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The selectors that may match nothing, each at the position by which the kernel knows it.
std::vector<NumberedSelector> numbered_selectors(const Selectors& selectors);

// A warning, if the command of this name is a symbolic link to an executable of another.
std::optional<Error> link_with_name(const std::string& name);

using IdentifyInode = std::function<std::uint64_t(int fd)>;

// `home_cgroup` is the whole path of the root of our cgroup namespace. Only the kernel knows it, so
// rules that are made without it serve only to find mistakes. add_container_rules() completes them.
Result<Rules> make_rules(const Selectors& selectors, const IdentifyInode& identify,
                         const std::string& home_cgroup = {});

}  // namespace proctap::process
