#include "process/container_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <vector>

#include "base/errors.h"
#include "base/joined.h"
#include "base/text.h"

namespace proctap::process {
namespace {

using ContainerList = target::Containers::List;

// With fewer, a name such as `db` would too often be the start of a stranger's id.
constexpr std::size_t kFewestIdDigits = 4;
constexpr std::size_t kComparedDigits = 16;
constexpr std::size_t kShortId = 12;
constexpr std::size_t kMostSuggested = 3;

// The selector's parts are compared with the last ones of NAMESPACE/POD/NAME.
bool names_container(const std::string& selector, const OwnedContainer& container) {
  const std::array fields{&container.name, &container.pod, &container.pod_namespace};
  const std::vector<std::string_view> parts = split(selector, '/');
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string& field = *fields.at(i);
    if (field.empty() || !glob_matches(std::string(parts[parts.size() - 1 - i]), field))
      return false;
  }
  return true;
}

std::vector<std::string_view> ids_named(const std::string& selector, const ContainerList& listed) {
  std::vector<std::string_view> ids;
  for (const auto& [id, entry] : listed) {
    if (names_container(selector, *entry.container)) ids.emplace_back(id);
  }
  return ids;
}

bool is_hexadecimal(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool can_start_id(std::string_view selector) {
  return selector.size() >= kFewestIdDigits && is_hexadecimal(selector);
}

}  // namespace

__u64 leading_digits(std::string_view id) {
  id = id.substr(0, kComparedDigits);
  __u64 digits = 0;
  std::from_chars(id.begin(), id.end(), digits, 16);
  return digits;
}

Result<> check_container_selector(const std::string& selector) {
  const std::vector<std::string_view> parts = split(selector, '/');
  if (!selector.empty() && parts.size() <= 3 &&
      std::ranges::none_of(parts, &std::string_view::empty)) {
    return {};
  }
  return usage_error(fmt::format("--container '{}' is not a container's name", selector),
                     "give NAME, POD/NAME or NAMESPACE/POD/NAME, which take globs, or an id");
}

void add_container_rules(Rules& rules, const Selectors& selectors, const ContainerList& listed) {
  wire_rules& wire = *rules.wire;
  __u32 number = 0;
  for (const auto& [option, text] : numbered_selectors(selectors)) {
    const __u32 selector = number++;
    if (option != "--container") continue;
    std::vector<std::string_view> ids = ids_named(text, listed);
    if (ids.empty() && can_start_id(text)) ids.emplace_back(text);
    for (const std::string_view id : ids) {
      if (wire.container_count == WIRE_CONTAINERS) {
        rules.warnings.push_back(
            {fmt::format("--container matches more than {} containers, so some are not traced",
                         +WIRE_CONTAINERS),
             "narrow the globs, remove stopped containers, or select by --cgroup"});
        return;
      }
      const std::size_t lacking = kComparedDigits - std::min(id.size(), kComparedDigits);
      wire.containers[wire.container_count++] = {leading_digits(id), selector,
                                                 static_cast<__u32>(4 * lacking)};
    }
  }
}

Result<> check_against_containers(const std::string& selector, const ContainerList& listed,
                                  std::span<const std::string> running, Rules& rules) {
  if (is_glob(selector) || !ids_named(selector, listed).empty()) return {};
  std::map<std::string_view, std::string> begun;  // by id
  for (const std::string& id : running) {
    if (id.starts_with(selector)) begun[id] = id.substr(0, kShortId);
  }
  for (const auto& [id, entry] : listed) {
    if (!id.starts_with(selector)) continue;
    begun[id] = id.substr(0, kShortId);
    if (!entry.container->name.empty())
      begun[id] += fmt::format(" ({})", full_name(entry.container->view()));
  }
  if (begun.empty() || !can_start_id(selector)) {
    const std::string hint = container_hint(selector, listed);
    rules.missing.push_back({fmt::format("there is no container {}", selector),
                             fmt::format("{}{} --wait accepts one that is made later", hint,
                                         hint.ends_with('?') ? "" : ";")});
  } else if (begun.size() > 1) {
    std::vector<std::string> some;
    for (const auto& [id, shown] : begun) {
      if (some.size() < kMostSuggested) some.push_back(shown);
    }
    return usage_error(fmt::format("--container {} is ambiguous: {} ids begin with it, such as {}",
                                   selector, begun.size(), joined(some, ", ")),
                       "give more digits, or a name");
  }
  return {};
}

bool matches_listed(const std::string& selector, const ContainerList& listed) {
  const auto next = listed.lower_bound(selector);
  return !ids_named(selector, listed).empty() ||
         (can_start_id(selector) && next != listed.end() && next->first.starts_with(selector));
}

std::string container_hint(const std::string& selector, const ContainerList& listed) {
  std::vector<std::string> known;
  for (const auto& [id, entry] : listed) {
    if (is_hexadecimal(selector) && !can_start_id(selector) && id.starts_with(selector))
      return fmt::format("give at least {} digits of an id", kFewestIdDigits);
    const OwnedContainer& container = *entry.container;
    const std::string name =
        selector.find('/') == std::string::npos ? container.name : full_name(container.view());
    if (!container.name.empty() && std::ranges::count(known, name) == 0) known.push_back(name);
  }
  if (known.empty()) {
    return "no runtime's files name any container; if they are in an unusual place, give it with "
           "--container-store";
  }
  const std::vector<std::string> near = nearest(selector, known, kMostSuggested);
  if (!near.empty()) return fmt::format("did you mean {}?", joined(near, " or "));
  const std::size_t count = known.size();
  known.resize(std::min(count, kMostSuggested));
  return fmt::format("the names are {}{}", joined(known, ", "),
                     count > known.size() ? " and others" : "");
}

}  // namespace proctap::process
