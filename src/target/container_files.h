// The names in the files that container runtimes keep. docs/containers.md has the layouts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/owned_container.h"

namespace proctap::target {

enum class ContainerFile : std::uint8_t {
  docker_config,  // config.v2.json, of one container
  oci_config,     // config.json in one of containerd's bundles
  storage_list,   // containers.json, of all the containers of Podman or CRI-O
};

inline constexpr std::size_t kLongestContainerName = 256;

bool is_container_id(std::string_view text);

// `id` is that of the folder which holds a file of one container. What is malformed is passed over.
std::vector<OwnedContainer> parse_container_file(ContainerFile kind, std::string_view text,
                                                 std::string_view id = {});

}  // namespace proctap::target
