#include "target/container_files.h"

#include <functional>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <utility>

#include "base/text.h"
#include "target/cgroups.h"

namespace proctap::target {
namespace {

// A runtime's own files go about ten deep.
constexpr std::size_t kDeepestNesting = 64;

// Where a value is within an object or an array.
struct Step {
  std::string key;
  std::size_t index = 0;
};
using Path = std::span<const Step>;

// Visits the strings of a JSON text. It builds no tree, which could take many times the text's
// size.
class StringFinder final : public nlohmann::json::json_sax_t {
 public:
  using Visit = std::function<void(Path path, const std::string& text)>;

  // False if the text is malformed, or nested too deep.
  static bool find(std::string_view text, Visit visit) {
    StringFinder finder(std::move(visit));
    return nlohmann::json::sax_parse(text, &finder);
  }

  bool null() override { return pass(); }
  bool boolean(bool /*value*/) override { return pass(); }
  bool number_integer(number_integer_t /*value*/) override { return pass(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return pass(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return pass(); }
  bool binary(binary_t& /*value*/) override { return pass(); }
  bool string(string_t& value) override {
    visit_(path_, value);
    return pass();
  }
  bool key(string_t& name) override {
    path_.back().key = name;
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*problem*/) override {
    return false;
  }

 private:
  explicit StringFinder(Visit visit) : visit_(std::move(visit)) {}

  bool pass() {
    if (!path_.empty()) ++path_.back().index;
    return true;
  }
  bool open() {
    path_.emplace_back();
    return path_.size() <= kDeepestNesting;
  }
  bool close() {
    path_.pop_back();
    return pass();
  }

  Visit visit_;
  std::vector<Step> path_;
};

std::string cut(std::string_view name) {
  return std::string(name.substr(0, kLongestContainerName));
}

// For Kubernetes, CRI-O and cri-dockerd make the name k8s_NAME_POD_NAMESPACE_UID_ATTEMPT. None of
// those parts can have an underscore.
OwnedContainer from_runtime_name(std::string_view id, std::string_view name) {
  if (name.starts_with('/')) name.remove_prefix(1);
  const std::vector<std::string_view> parts = split(name, '_');
  if (parts.size() != 6 || parts[0] != "k8s") return {std::string(id), cut(name)};
  return {std::string(id), cut(parts[1]), cut(parts[2]), cut(parts[3])};
}

std::vector<OwnedContainer> parse_docker_config(std::string_view json, std::string_view id) {
  std::string name;
  const bool is_whole = StringFinder::find(json, [&](Path path, const std::string& text) {
    if (path.size() == 1 && path[0].key == "Name") name = text;
  });
  if (!is_whole) return {};
  return {from_runtime_name(id, name)};
}

std::vector<OwnedContainer> parse_oci_config(std::string_view json, std::string_view id) {
  OwnedContainer container{std::string(id)};
  std::string nerdctl_name;
  bool is_sandbox = false;
  const bool is_whole = StringFinder::find(json, [&](Path path, const std::string& text) {
    if (path.size() != 2 || path[0].key != "annotations") return;
    const std::string& key = path[1].key;
    if (key == "io.kubernetes.cri.container-name") container.name = cut(text);
    if (key == "io.kubernetes.cri.sandbox-name") container.pod = cut(text);
    if (key == "io.kubernetes.cri.sandbox-namespace") container.pod_namespace = cut(text);
    if (key == "io.kubernetes.cri.container-type") is_sandbox = text == "sandbox";
    if (key == "nerdctl/name") nerdctl_name = cut(text);
  });
  if (!is_whole) return {};
  // The other runtimes have this name for the container that holds a pod's namespaces.
  if (is_sandbox) container.name = "POD";
  if (container.name.empty()) container.name = nerdctl_name;
  return {container};
}

std::vector<OwnedContainer> parse_storage_list(std::string_view json) {
  std::vector<OwnedContainer> containers;
  std::size_t entry = 0;
  std::string id, name;
  const auto end_entry = [&] {
    if (is_container_id(id)) containers.push_back(from_runtime_name(id, name));
    id.clear();
    name.clear();
  };
  const bool is_whole = StringFinder::find(json, [&](Path path, const std::string& text) {
    if (path.size() < 2) return;
    if (std::exchange(entry, path[0].index) != path[0].index) end_entry();
    if (path.size() == 2 && path[1].key == "id") id = text;
    if (path.size() == 3 && path[1].key == "names" && path[2].index == 0) name = text;
  });
  if (!is_whole) return {};
  end_entry();
  return containers;
}

}  // namespace

bool is_container_id(std::string_view text) {
  return !text.empty() && container_id_in(text) == text;
}

std::vector<OwnedContainer> parse_container_file(ContainerFile kind, std::string_view text,
                                                 std::string_view id) {
  if (kind == ContainerFile::storage_list) return parse_storage_list(text);
  return kind == ContainerFile::docker_config ? parse_docker_config(text, id)
                                              : parse_oci_config(text, id);
}

}  // namespace proctap::target
