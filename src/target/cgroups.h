// Names of cgroups, and the containers that they stand for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proctap/error.h"

namespace proctap::target {

struct Cgroup {
  // From the root of the whole hierarchy. One that is missing can have two readings.
  std::vector<std::string> paths;
  std::optional<Error> missing{};
};

// `name` is a folder under a cgroup v2 mount, or a path as /proc/PID/cgroup shows it: here or, if
// there is no such cgroup, on the host. `home` is the whole path of our cgroup namespace's root,
// or empty if that is not known yet.
Result<Cgroup> find_cgroup(const std::string& name, const std::string& home);

// Fails if the machine has only cgroup v1, as far as its mounts show.
Result<> check_cgroup_version();

// The last run of exactly 64 hexadecimal digits, as Docker, containerd, CRI-O and Podman put in a
// cgroup's name; empty if there is none. Two cgroups that are outside their container have such a
// run too, and do not count: that of conmon, and the systemd service of a Podman health check.
std::string_view container_id_in(std::string_view cgroup_path);

// The id for each process that is in a container. Fails if cgroup v2 has never been mounted.
Result<std::vector<std::string>> running_containers();

}  // namespace proctap::target
