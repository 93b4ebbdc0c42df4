// --container: the kernel knows a container only by the id in its cgroup's path, so names are
// turned into ids here.
#pragma once

#include <span>
#include <string>

#include "process/rules.h"
#include "target/containers.h"

namespace proctap::process {

Result<> check_container_selector(const std::string& selector);

// Adds the listed containers that the selectors name, and the starts of ids that they give.
void add_container_rules(Rules& rules, const Selectors& selectors,
                         const target::Containers::List& listed);

// An error if the selector is the start of several ids. Adds to `rules.missing` if it is no glob
// and matches no container. `running` are the ids that processes have.
Result<> check_against_containers(const std::string& selector,
                                  const target::Containers::List& listed,
                                  std::span<const std::string> running, Rules& rules);

bool matches_listed(const std::string& selector, const target::Containers::List& listed);
// What to try for a selector that matches no container.
std::string container_hint(const std::string& selector, const target::Containers::List& listed);

// The first 16 digits of an id or of its start, as wire_container has them.
__u64 leading_digits(std::string_view id);

}  // namespace proctap::process
