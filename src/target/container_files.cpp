#include "target/container_files.h"

#include <nlohmann/json.hpp>
#include <string>

#include "base/text.h"
#include "target/cgroups.h"

namespace proctap::target {
namespace {

using nlohmann::json;

const json& member_of(const json& object, const char* key) {
  static const json absent;
  const auto found = object.find(key);
  return found != object.end() ? *found : absent;
}

std::string name_in(const json& value) {
  const auto* const text = value.get_ptr<const std::string*>();
  return text != nullptr ? text->substr(0, kLongestContainerName) : std::string();
}

// For Kubernetes, CRI-O and cri-dockerd make the name k8s_NAME_POD_NAMESPACE_UID_ATTEMPT. None of
// those parts can have an underscore.
OwnedContainer from_runtime_name(std::string_view id, const json& value) {
  const auto* const text = value.get_ptr<const std::string*>();
  std::string_view name = text != nullptr ? std::string_view(*text) : std::string_view();
  if (name.starts_with('/')) name.remove_prefix(1);
  const auto cut = [](std::string_view part) {
    return std::string(part.substr(0, kLongestContainerName));
  };
  const std::vector<std::string_view> parts = split(name, '_');
  if (parts.size() != 6 || parts[0] != "k8s") return {std::string(id), cut(name)};
  return {std::string(id), cut(parts[1]), cut(parts[2]), cut(parts[3])};
}

OwnedContainer from_annotations(std::string_view id, const json& annotations) {
  const auto text = [&](const char* key) { return name_in(member_of(annotations, key)); };
  OwnedContainer container{std::string(id), text("io.kubernetes.cri.container-name"),
                           text("io.kubernetes.cri.sandbox-name"),
                           text("io.kubernetes.cri.sandbox-namespace")};
  // The other runtimes have this name for the container that holds a pod's namespaces.
  if (text("io.kubernetes.cri.container-type") == "sandbox") container.name = "POD";
  if (container.name.empty()) container.name = text("nerdctl/name");
  return container;
}

}  // namespace

bool is_container_id(std::string_view text) {
  return !text.empty() && container_id_in(text) == text;
}

std::vector<OwnedContainer> parse_container_file(ContainerFile kind, std::string_view text,
                                                 std::string_view id) {
  const json tree = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (kind != ContainerFile::storage_list) {
    if (!tree.is_object()) return {};
    return {kind == ContainerFile::docker_config
                ? from_runtime_name(id, member_of(tree, "Name"))
                : from_annotations(id, member_of(tree, "annotations"))};
  }
  std::vector<OwnedContainer> containers;
  if (!tree.is_array()) return containers;
  for (const json& entry : tree) {
    const std::string own_id = name_in(member_of(entry, "id"));
    const json& names = member_of(entry, "names");
    if (!is_container_id(own_id)) continue;
    containers.push_back(names.is_array() && !names.empty() ? from_runtime_name(own_id, names[0])
                                                            : OwnedContainer{own_id});
  }
  return containers;
}

}  // namespace proctap::target
