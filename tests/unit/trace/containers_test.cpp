#include "target/containers.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "emit/process_containers.h"
#include "process/container_rules.h"
#include "target/cgroups.h"

namespace proctap {
namespace {

using target::ContainerFile;
using target::Containers;
using target::parse_container_file;

std::string id_from(std::string start) {
  start.resize(64, '0');
  return start;
}

std::string storage_entry(const std::string& id, const std::string& name) {
  return fmt::format(R"({{"id":"{}","names":["{}","alias"],"metadata":"{{}}"}})", id, name);
}

constexpr std::string_view kBundle = R"({"ociVersion":"1.1.0","annotations":{
  "io.kubernetes.cri.container-type":"container","io.kubernetes.cri.container-name":"db",
  "io.kubernetes.cri.sandbox-name":"shop-0","io.kubernetes.cri.sandbox-namespace":"prod"}})";

struct StoreFolder {
  StoreFolder() { REQUIRE(::mkdtemp(path.data()) != nullptr); }
  StoreFolder(const StoreFolder&) = delete;
  StoreFolder& operator=(const StoreFolder&) = delete;
  ~StoreFolder() { std::filesystem::remove_all(path); }

  void write(const std::string& name, std::string_view text) const {
    const std::filesystem::path file = std::filesystem::path(path) / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }

  std::string path = std::filesystem::temp_directory_path() / "proctap-store-XXXXXX";
};

Containers::List list_of(const std::vector<OwnedContainer>& containers) {
  Containers::List list;
  for (const OwnedContainer& each : containers) list[each.id] = {share(each.view())};
  return list;
}

TEST_CASE("conmon's cgroup is not that of its container") {
  const std::string id = id_from("a");
  const std::string outer = id_from("b");
  CHECK(target::container_id_in(fmt::format("/machine.slice/libpod-conmon-{}.scope", id)).empty());
  CHECK(target::container_id_in(fmt::format("/docker/{}/crio-conmon-{}", outer, id)) == outer);
  CHECK(target::container_id_in(fmt::format("/libpod-{}.scope/container", id)) == id);
}

TEST_CASE("the service of a health check is not in its container") {
  const std::string id = id_from("a");
  CHECK(target::container_id_in(fmt::format("/system.slice/{}.service", id)).empty());
  CHECK(target::container_id_in(fmt::format("/system.slice/{}-1f2e.service/a", id)).empty());
  CHECK(target::container_id_in(fmt::format("/libpod-{}.scope/cron.service", id)) == id);
  CHECK(target::container_id_in(fmt::format("/db.service/libpod-payload-{}", id)) == id);
}

TEST_CASE("each runtime's file gives the name, the pod and the namespace") {
  const std::string id = id_from("a");
  const auto only = [&](ContainerFile kind, std::string_view text) {
    const std::vector<OwnedContainer> parsed = parse_container_file(kind, text, id);
    REQUIRE(parsed.size() == 1);
    CHECK(parsed[0].id == id);
    return full_name(parsed[0].view());
  };
  CHECK(only(ContainerFile::docker_config, R"({"Name":"/web_1"})") == "web_1");
  CHECK(only(ContainerFile::docker_config, R"({"Name":"/k8s_db_shop-0_prod_1f-2e_3"})") ==
        "prod/shop-0/db");
  CHECK(only(ContainerFile::docker_config, R"({"Name":7})") == id);
  CHECK(only(ContainerFile::oci_config, kBundle) == "prod/shop-0/db");
  CHECK(only(ContainerFile::oci_config, R"({"annotations":{"nerdctl/name":"web"}})") == "web");
  CHECK(only(ContainerFile::oci_config, R"({"annotations":{"io.kubernetes.cri.sandbox-name":"p",
    "io.kubernetes.cri.sandbox-namespace":"n","io.kubernetes.cri.container-type":"sandbox"}})") ==
        "n/p/POD");
  CHECK(only(ContainerFile::storage_list,
             fmt::format("[7,{},{}]", storage_entry("short", "x"),
                         storage_entry(id, "k8s_db_shop-0_prod_1f-2e_0"))) == "prod/shop-0/db");
  CHECK(only(ContainerFile::storage_list,
             fmt::format("[{}]", storage_entry(id, std::string(999, 'n')))) ==
        std::string(target::kLongestContainerName, 'n'));
}

TEST_CASE("a file is refused beyond 64 levels, and names count only at their own level") {
  const std::string id = id_from("a");
  const auto nested = [&](std::size_t depth) {
    const std::string text = fmt::format(R"({{"Name":"/web","x":{}{{"Name":"/inner"}}{}}})",
                                         std::string(depth - 2, '['), std::string(depth - 2, ']'));
    return parse_container_file(ContainerFile::docker_config, text, id);
  };
  CHECK(nested(64) == std::vector{OwnedContainer{id, "web"}});
  CHECK(nested(65).empty());

  const std::string other = id_from("b");
  const std::string list = fmt::format(
      R"([{{"names":["first"],"id":"{}"}},{{"id":"{}","flags":{{"id":"x","names":["y"]}}}}])", id,
      other);
  CHECK(parse_container_file(ContainerFile::storage_list, list) ==
        std::vector{OwnedContainer{id, "first"}, OwnedContainer{other}});
}

TEST_CASE("a damaged file gives nothing, or containers with whole ids") {
  const std::string id = id_from("a");
  const std::array<std::string, 3> samples{R"({"ID":"x","Name":"/k8s_a_b_c_d_0"})",
                                           std::string(kBundle),
                                           fmt::format("[{}]", storage_entry(id, "web"))};
  std::mt19937 random(16);  // NOLINT(cert-msc*): a failure must repeat
  constexpr std::string_view kLetters = "{}[]\",:_/0a\\ \xff";
  std::size_t found = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = samples.at(random() % samples.size());
    text[random() % text.size()] = kLetters[random() % kLetters.size()];
    if (random() % 4 == 0) text.erase(random() % text.size(), random() % 20);
    for (const auto& each : parse_container_file(ContainerFile(random() % 3), text, id)) {
      REQUIRE(target::is_container_id(each.id));
      ++found;
    }
  }
  CHECK(found > 100);
  CHECK(parse_container_file(ContainerFile::storage_list, std::string(100'000, '[')).empty());
}

TEST_CASE("a watch tells of a store that is made later, and a removed container keeps its name") {
  const StoreFolder folder;
  Poller poller;
  Containers containers({folder.path + "/later/store"});
  REQUIRE(containers.watch(poller));
  CHECK(containers.missing_stores().size() == 1);
  CHECK(!containers.take_change());

  const std::string id = id_from("a");
  const std::string bundle = fmt::format("later/store/io.containerd.runtime.v2.task/k8s.io/{}", id);
  folder.write(bundle + "/config.json", kBundle.substr(0, 40));
  CHECK(!containers.take_change());
  folder.write(bundle + "/config.json", kBundle);
  CHECK(containers.take_change());
  CHECK(containers.listed().at(id).container->name == "db");
  folder.write(bundle + "/log.json", "{}");
  CHECK(!containers.take_change());

  std::filesystem::remove_all(std::filesystem::path(folder.path) / bundle);
  CHECK(containers.take_change());
  CHECK(containers.listed().empty());
  CHECK(containers.find(id)->name == "db");
}

TEST_CASE("Docker's name holds, though containerd lists the container too") {
  const StoreFolder folder;
  const std::string id = id_from("a");
  folder.write(fmt::format("a/io.containerd.runtime.v2.task/moby/{}/config.json", id), "{}");
  folder.write(fmt::format("b/containers/{}/config.v2.json", id), R"({"Name":"/web"})");
  const std::string a = folder.path + "/a";
  const std::string b = folder.path + "/b";
  CHECK(Containers({a, b, a}).find(id)->name == "web");
  CHECK(*Containers({a, b, a}).find(id_from("b")) == OwnedContainer{id_from("b")});
  CHECK(Containers({a, b, a}).find("") == nullptr);
}

TEST_CASE("a file that is exchanged with a FIFO never blocks a reading") {
  const StoreFolder folder;
  const std::string id = id_from("a");
  const std::string name = fmt::format("containers/{}/config.v2.json", id);
  folder.write(name, R"({"Name":"/web"})");
  const std::string file = fmt::format("{}/{}", folder.path, name);
  const std::string fifo = fmt::format("{}/fifo", folder.path);
  REQUIRE(::mkfifo(fifo.c_str(), 0600) == 0);
  const std::jthread exchanger([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      ::renameat2(AT_FDCWD, file.c_str(), AT_FDCWD, fifo.c_str(), RENAME_EXCHANGE);
    }
  });
  for (int round = 0; round < 2000; ++round) {
    const std::string found = Containers({folder.path}).find(id)->name;
    REQUIRE((found.empty() || found == "web"));
  }
}

TEST_CASE("a selector is a name before it is the start of an id") {
  const auto listed = list_of({{id_from("1111"), "db", "shop-0", "prod"},
                               {id_from("2222"), "db", "shop-0", "test"},
                               {id_from("3333"), "cafe"},
                               {id_from("cafe"), "web"},
                               {id_from("db00")}});
  const auto chosen = [&](const std::string& selector) {
    process::Rules rules;
    process::add_container_rules(rules, {.container = {selector}}, listed);
    std::string text;
    for (const auto& rule : std::span(rules.wire->containers, rules.wire->container_count)) {
      text += fmt::format("{:x} ", rule.digits << rule.shift >> 48U);
    }
    return text;
  };
  CHECK(chosen("db") == "1111 2222 ");
  CHECK(chosen("shop-*/db") == "1111 2222 ");
  CHECK(chosen("prod/*/*") == "1111 ");
  CHECK(chosen("*/web").empty());
  CHECK(chosen("*") == "1111 2222 3333 cafe ");
  CHECK(chosen("cafe") == "3333 ");
  CHECK(chosen("cafe0") == "cafe ");
  CHECK(chosen(id_from("db00")) == "db00 ");
  CHECK(chosen("111").empty());
}

TEST_CASE("more containers than the rules hold are a warning") {
  std::vector<OwnedContainer> many;
  for (int i = 0; i <= WIRE_CONTAINERS; ++i)
    many.push_back({id_from(fmt::format("{:04}", i)), "n"});
  process::Rules rules;
  process::add_container_rules(rules, {.container = {"n"}}, list_of(many));
  CHECK(rules.wire->container_count == WIRE_CONTAINERS);
  CHECK(rules.warnings.size() == 1);
}

TEST_CASE("events about a process get its container, for a while after its end too") {
  emit::ProcessContainers known;
  const Process process{7, 0, 100};
  const auto name_on_detach = [&](const Process& whose) {
    event::Detach detach{{.process = whose}};
    known.stamp(detach);
    return std::string(detach.armed.process->container.value_or(Container{}).name);
  };
  CHECK(name_on_detach(process).empty());
  known.set(process, share(Container{"id", "web"}));
  CHECK(name_on_detach({7, 0, 101}).empty());
  known.release(process);
  CHECK(name_on_detach(process) == "web");
  for (std::int32_t pid = 8; pid < 10'000; ++pid) {
    known.set({pid}, share(Container{"other"}));
    known.release({pid});
  }
  CHECK(name_on_detach(process).empty());
}

}  // namespace
}  // namespace proctap
