#include "process/rules.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>

#include "base/errors.h"
#include "base/files.h"
#include "base/text.h"
#include "process/container_rules.h"
#include "target/cgroups.h"
#include "target/launch.h"
#include "target/users.h"

namespace proctap::process {
namespace {

namespace fs = std::filesystem;

#ifdef __x86_64__
constexpr const char* kLoader = "/lib64/ld-linux-x86-64.so.2";
#else
constexpr const char* kLoader = "/lib/ld-linux-aarch64.so.1";
#endif

std::string escaped(std::string_view literal) {
  std::string pattern;
  for (const char byte : literal) {
    if (std::string_view("*?[\\").find(byte) != std::string_view::npos) pattern += '\\';
    pattern += byte;
  }
  return pattern;
}

std::vector<std::string> expand(const std::string& pattern) {
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): that concerns only ~ and the locale
  ::glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

// The length of the bracket expression at the front of `pattern`; 0 if it is never closed.
std::size_t class_length(std::string_view pattern) {
  std::size_t at = pattern.starts_with("[!") || pattern.starts_with("[^") ? 2 : 1;
  for (const std::size_t first = at; at < pattern.size(); ++at) {
    if (pattern[at] == ']' && at > first) return at + 1;
    if (pattern[at] == '\\') ++at;
    const std::size_t named_end = pattern.find(":]", at);
    if (pattern.substr(std::min(at, pattern.size())).starts_with("[:") &&
        named_end != std::string_view::npos) {
      at = named_end + 1;
    }
  }
  return 0;
}

class Builder {
 public:
  explicit Builder(const IdentifyInode& identify) : identify_(identify) {}

  Result<> add_exe(const std::string& selector, bool excludes) {
    if (selector.empty())
      return usage_error("an executable's name is empty", "give a path, a name or a glob");
    excludes_ = excludes;
    wire().has_exe = 1;
    if (selector.find('/') == std::string::npos) {
      if (auto link = link_with_name(selector)) rules_.warnings.push_back(std::move(*link));
      return add(WIRE_RULE_NAME, selector);
    }

    std::error_code failed;
    const fs::path given = fs::absolute(selector, failed).lexically_normal();
    if (is_glob(selector) && !fs::exists(selector, failed)) return add_path_glob(given);
    if (fs::is_directory(selector, failed)) {
      return usage_error(selector + " is a directory",
                         "name a file, or all in it with a quoted 'DIRECTORY/*'");
    }
    PROCTAP_TRY(add(WIRE_RULE_PATH, escaped(given.native())));  // a script is known by this name
    watch(given.parent_path());
    if (!fs::exists(selector, failed) && !excludes) {
      rules_.warnings.push_back({selector + " does not exist", "it is matched if it appears"});
    }
    return add_file(fs::weakly_canonical(fs::absolute(selector, failed), failed));
  }

  Result<> add_cgroup(const std::string& selector, const std::string& home) {
    if (selector.empty()) return usage_error("a cgroup's path is empty", "the root is /");
    const auto cgroup = target::find_cgroup(selector, home);
    if (!cgroup) return cgroup.error();
    if (cgroup->missing) rules_.missing.push_back(*cgroup->missing);
    excludes_ = false;
    wire().has_cgroup = 1;
    for (const std::string& path : cgroup->paths) {
      PROCTAP_TRY(add(WIRE_RULE_CGROUP, path == "/" ? "" : escaped(path)));
    }
    return {};
  }

  // The rules that are added next belong to the selector of this number.
  void set_selector(__u32 number) { selector_ = number; }

  [[nodiscard]] wire_rules& wire() const { return *rules_.wire; }
  Rules take() { return std::move(rules_); }

 private:
  Result<> add_file(const fs::path& file) {
    add_to_files(file);
    watch(file.parent_path());
    // Scripts are matched as text, and /bin is often another name for /usr/bin.
    std::error_code failed;
    if (const std::string_view path = file.native();
        path.starts_with("/usr/") && fs::equivalent(path.substr(4), file, failed)) {
      PROCTAP_TRY(add(WIRE_RULE_PATH, escaped(path.substr(4))));
    }
    return add(WIRE_RULE_PATH, escaped(file.native()), file.parent_path(), file);
  }

  // The glob itself covers what appears later. The directories and symlinks that it stands for
  // now add what is reached another way, as far as there is room.
  Result<> add_path_glob(const fs::path& pattern) {
    PROCTAP_TRY(add(WIRE_RULE_PATH, pattern));
    const auto has_room = [this] {
      return wire().count < WIRE_RULES / 2 && tokens_ < WIRE_TOKENS / 2;
    };
    std::error_code failed;
    for (const std::string& found : expand(pattern.parent_path())) {
      const fs::path directory = fs::canonical(found, failed);
      if (failed || !has_room()) continue;
      watch(directory);
      PROCTAP_TRY(add(WIRE_RULE_PATH, escaped(directory.native()) / pattern.filename(), directory));
    }
    for (const std::string& found : expand(pattern)) {
      if (fs::is_symlink(found, failed) && fs::is_regular_file(found, failed) && has_room()) {
        PROCTAP_TRY(add_file(fs::canonical(found, failed)));
      } else {
        add_to_files(found);
      }
    }
    return {};
  }

  void add_to_files(const fs::path& file) {
    std::error_code failed;
    if (!excludes_ && fs::is_regular_file(file, failed)) rules_.files.push_back(file);
  }

  void watch(const fs::path& directory) { rules_.directories.push_back(directory); }

  std::uint64_t pin(const std::string& path) {
    Fd handle(path.empty() ? -1 : ::open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!handle) return 0;
    rules_.pins.push_back(std::move(handle));
    return identify_(rules_.pins.back().get());
  }

  Result<> add(wire_rule_kind kind, const std::string& pattern, const std::string& directory = {},
               const std::string& file = {}) {
    if (wire().count == WIRE_RULES || tokens_ + pattern.size() >= WIRE_TOKENS) {
      return usage_error(fmt::format("the selectors need more than {} rules or {} bytes",
                                     +WIRE_RULES, +WIRE_TOKENS),
                         "cover several executables with one glob");
    }
    wire_rule& rule = wire().rules[wire().count++];
    rule = {pin(directory),          pin(file), tokens_,  tokens_, 0,
            static_cast<__u8>(kind), excludes_, selector_};
    for (std::string_view rest = pattern; !rest.empty();) {
      const auto token = take_token(rest);
      if (!token) return token.error();
      wire().tokens[tokens_++] = *token;
      if (*token == '/') rule.name = tokens_;
    }
    if (kind == WIRE_RULE_CGROUP) wire().tokens[tokens_++] = WIRE_OR_BELOW;
    rule.end = tokens_;
    return {};
  }

  Result<__u16> take_token(std::string_view& pattern) {
    const char first = pattern.front();
    if (const std::size_t length = first == '[' ? class_length(pattern) : 0) {
      const std::string text(pattern.substr(0, length));
      pattern.remove_prefix(length);
      return class_token(text);
    }
    if (first == '\\' && pattern.size() > 1) pattern.remove_prefix(1);
    const auto literal = static_cast<unsigned char>(pattern.front());
    pattern.remove_prefix(1);
    return static_cast<__u16>(first == '*' ? +WIRE_STAR : first == '?' ? +WIRE_ANY : literal);
  }

  Result<__u16> class_token(const std::string& text) {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(classes_, text) - classes_.begin());
    if (index == WIRE_CLASSES) {
      return usage_error(
          fmt::format("the globs have more than {} different [...] sets", +WIRE_CLASSES),
          "use ? for some");
    }
    if (index == classes_.size()) {
      classes_.push_back(text);
      for (unsigned byte = 1; byte < 256; ++byte) {
        if (glob_matches(text, std::string(1, static_cast<char>(byte)))) {
          wire().classes[index][byte / 8] |= static_cast<__u8>(1U << byte % 8);
        }
      }
    }
    return static_cast<__u16>(WIRE_FIRST_CLASS + index);
  }

  const IdentifyInode& identify_;
  Rules rules_;
  std::vector<std::string> classes_;
  __u16 tokens_ = 0;
  bool excludes_ = false;
  __u32 selector_ = 0;
};

}  // namespace

std::vector<NumberedSelector> numbered_selectors(const Selectors& selectors) {
  std::vector<NumberedSelector> numbered;
  for (const std::string& uid : selectors.uid) numbered.push_back({"--uid", uid});
  for (const std::string& exe : selectors.exe) numbered.push_back({"--exe", exe});
  for (const std::string& cgroup : selectors.cgroup) numbered.push_back({"--cgroup", cgroup});
  for (const std::string& name : selectors.container) numbered.push_back({"--container", name});
  return numbered;
}

// People know python3 and vi by the names of links, which no process's executable has.
std::optional<Error> link_with_name(const std::string& name) {
  const auto command = target::find_command(name);
  std::error_code failed;
  const std::string real = command ? fs::canonical(*command, failed).filename().string() : "";
  if (real.empty() || real == name) return {};
  if (const auto start = read_file(*command, 2); start && *start == "#!") return {};
  return Error{
      fmt::format("{} is a link to {}, and a name matches only the file's own", *command, real),
      fmt::format("give {}, or the path {}", real, *command)};
}

Result<Rules> make_rules(const Selectors& selectors, const IdentifyInode& identify,
                         const std::string& home_cgroup) {
  Builder builder(identify);
  wire_rules& wire = builder.wire();
  wire.all = selectors.all;
  wire.follow = selectors.follow;
  wire.has_exclusions = !selectors.exclude_exe.empty();
  std::error_code failed;
  wire.loader_size = static_cast<__u32>(fs::file_size(kLoader, failed));
  if (selectors.uid.size() > WIRE_UIDS) {
    return usage_error(fmt::format("--uid takes at most {} users", +WIRE_UIDS),
                       "select by --cgroup instead");
  }
  for (const std::string& name : selectors.uid) {
    const auto user = target::find_user(name);
    if (!user) return user.error().within("--uid");
    wire.uids[wire.uid_count++] = user->uid;
  }
  __u32 number = 0;
  for (const auto& [option, text] : numbered_selectors(selectors)) {
    builder.set_selector(number++);
    if (option == "--exe") PROCTAP_TRY(builder.add_exe(text, false));
    if (option == "--cgroup") PROCTAP_TRY(builder.add_cgroup(text, home_cgroup));
    if (option == "--container") PROCTAP_TRY(check_container_selector(text));
  }
  if (number > WIRE_SELECTORS) {
    return usage_error(fmt::format("there are more than {} selectors", +WIRE_SELECTORS),
                       "cover several containers with one glob");
  }
  if (!selectors.container.empty()) wire.has_cgroup = 1;
  for (const std::string& exe : selectors.exclude_exe) PROCTAP_TRY(builder.add_exe(exe, true));
  return builder.take();
}

}  // namespace proctap::process
