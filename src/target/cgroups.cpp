#include "target/cgroups.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/errors.h"
#include "base/files.h"
#include "base/text.h"
#include "target/namespaces.h"

namespace proctap::target {
namespace {

namespace fs = std::filesystem;

constexpr const char* kV1Hint =
    "boot with systemd.unified_cgroup_hierarchy=1, or select by --exe, or by -p with -f";

struct Mount {
  std::string root, point;  // `root` is relative to our cgroup namespace
};

// `type` is cgroup2, or cgroup for version 1.
std::vector<Mount> mounts_of(std::string_view type) {
  std::vector<Mount> mounts;
  const auto table = read_file("/proc/self/mountinfo", std::size_t{64} << 20U);
  if (!table) return mounts;
  const std::string mark = fmt::format(" - {} ", type);
  for (const std::string_view line : split(*table, '\n')) {
    if (line.find(mark) == std::string_view::npos) continue;
    const auto fields = split(line, ' ');
    mounts.push_back({std::string(fields.at(3)), std::string(fields.at(4))});
  }
  return mounts;
}

std::string rooted(const std::string& path) {
  std::string normal = fs::path("/" + path).lexically_normal();
  while (normal.starts_with("//")) normal.erase(0, 1);
  if (normal.size() > 1 && normal.back() == '/') normal.pop_back();
  return normal;
}

bool is_within(const std::string& path, const std::string& top) {
  return top == "/" || (path + '/').starts_with(top + '/');
}

// None if the process is gone, or if cgroup v2 has never been mounted.
std::optional<std::string> cgroup_of(const std::string& process) {
  const auto lines = read_file("/proc/" + process + "/cgroup", std::size_t{1} << 16U);
  if (!lines) return {};
  for (const std::string_view line : split(*lines, '\n')) {
    if (line.starts_with("0::")) return std::string(line.substr(3));
  }
  return {};
}

// A mount shows whether a cgroup exists. Where none reaches, the processes in it do.
bool exists(const std::string& path, const std::string& home, const std::vector<Mount>& mounts) {
  std::error_code ignored;
  for (const Mount& mount : mounts) {
    const std::string top = rooted(home + mount.root);
    if (is_within(path, top) &&
        fs::is_directory(mount.point + '/' + path.substr(top.size()), ignored))
      return true;
  }
  return std::ranges::any_of(all_processes(), [&](Pid pid) {
    const auto own = cgroup_of(std::to_string(pid));
    return own && is_within(rooted(home + *own), path);
  });
}

bool is_in_version_1(const std::string& path) {
  std::error_code ignored;
  return std::ranges::any_of(mounts_of("cgroup"), [&](const Mount& mount) {
    return fs::is_directory(mount.point + path, ignored);
  });
}

Error not_in_version_2(const std::string& name) {
  if (const auto version = check_cgroup_version(); !version) {
    return usage_error("--cgroup " + name + ": " + version.error().cause, version.error().hint);
  }
  return usage_error(name + " is not in the cgroup v2 hierarchy, and cgroup v1 cannot be selected",
                     "give the path that follows 0:: in /proc/PID/cgroup");
}

Error missing(const std::string& name, const std::string& home) {
  Error error{
      "there is no cgroup " + name,
      "give the path that follows 0:: in /proc/PID/cgroup; --wait accepts one that is made later"};
  if (home != "/") {
    error.cause += " that proctap can see from its private cgroup namespace, " + home;
    error.hint +=
        "; one outside shows only in a mount of the host's cgroups, or by its processes "
        "in the host's pid namespace";
  }
  return error;
}

}  // namespace

Result<> check_cgroup_version() {
  if (cgroup_of("self") && (!mounts_of("cgroup2").empty() || mounts_of("cgroup").empty()))
    return {};
  return Error{"cgroup v2 is not mounted, and cgroup v1 cannot be selected", kV1Hint};
}

Result<Cgroup> find_cgroup(const std::string& name, const std::string& home) {
  std::error_code ignored;
  const std::string folder = fs::weakly_canonical(fs::absolute(name, ignored), ignored);
  const std::vector<Mount> mounts = mounts_of("cgroup2");
  // A later mount hides an earlier one.
  for (auto mount = mounts.rbegin(); mount != mounts.rend(); ++mount) {
    if (!is_within(folder, mount->point)) continue;
    Cgroup cgroup{{rooted(home + mount->root + '/' + folder.substr(mount->point.size()))}};
    if (!fs::is_directory(folder, ignored)) cgroup.missing = missing(name, home);
    return cgroup;
  }
  struct statfs system {};
  if (folder.starts_with("/sys/fs/cgroup") ||
      (::statfs(folder.c_str(), &system) == 0 && system.f_type == CGROUP_SUPER_MAGIC)) {
    return not_in_version_2(name);
  }

  if (home.empty()) {
    return is_host_namespace(Namespace::cgroup) ? find_cgroup(name, "/") : Cgroup{{rooted(name)}};
  }

  // A container on a host that has both versions may be given mounts of the first alone.
  const bool has_version_2 = static_cast<bool>(check_cgroup_version());
  std::vector<std::string> readings{rooted(home + '/' + name)};
  if (home != "/" && !name.starts_with("/..")) readings.push_back(rooted(name));
  for (const std::string& path : readings) {
    if ((has_version_2 || path != "/") && exists(path, home, mounts)) return Cgroup{{path}};
  }
  if (!has_version_2 || is_in_version_1(rooted(name))) return not_in_version_2(name);
  return Cgroup{readings, missing(name, home)};
}

std::string_view container_id_in(std::string_view cgroup_path) {
  constexpr std::size_t kDigits = 64;
  std::string_view found;
  for (std::size_t at = 0; at + kDigits <= cgroup_path.size();) {
    const std::string_view rest = cgroup_path.substr(at);
    const std::string_view run = rest.substr(0, rest.find_first_not_of("0123456789abcdef"));
    if (run.size() == kDigits && !cgroup_path.substr(0, at).ends_with("conmon-") &&
        !rest.substr(0, rest.find('/')).ends_with(".service")) {
      found = run;
    }
    at += run.size() + 1;
  }
  return found;
}

Result<std::vector<std::string>> running_containers() {
  if (!cgroup_of("self")) return usage_error("--container needs cgroup v2", kV1Hint);
  std::vector<std::string> ids;
  for (const Pid pid : all_processes()) {
    const std::string path = cgroup_of(std::to_string(pid)).value_or("");
    if (const std::string_view id = container_id_in(path); !id.empty()) ids.emplace_back(id);
  }
  return ids;
}

}  // namespace proctap::target
