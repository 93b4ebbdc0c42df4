// A container's id and names, for keeping.
#pragma once

#include <memory>
#include <string>

#include "proctap/event.h"

namespace proctap {

struct OwnedContainer {
  std::string id{}, name{}, pod{}, pod_namespace{};

  [[nodiscard]] Container view() const { return {id, name, pod, pod_namespace}; }
  bool operator==(const OwnedContainer&) const = default;
};

// Null for a process that is in none.
using SharedContainer = std::shared_ptr<const OwnedContainer>;

inline SharedContainer share(const std::optional<Container>& container) {
  if (!container) return nullptr;
  return std::make_shared<const OwnedContainer>(
      OwnedContainer{std::string(container->id), std::string(container->name),
                     std::string(container->pod), std::string(container->pod_namespace)});
}

inline std::optional<Container> view_of(const SharedContainer& container) {
  return container ? std::optional(container->view()) : std::nullopt;
}

inline bool is_same(const SharedContainer& kept, const std::optional<Container>& container) {
  return kept ? container && kept->view() == *container : !container;
}

// As --container takes it: NAMESPACE/POD/NAME in a pod, else the name, and the id if it has none.
inline std::string full_name(const Container& container) {
  std::string text;
  if (container.name.empty()) return text.append(container.id);
  if (!container.pod.empty())
    text.append(container.pod_namespace).append("/").append(container.pod).append("/");
  return text.append(container.name);
}

}  // namespace proctap
