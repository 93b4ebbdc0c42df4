#include "emit/triggers.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/errors.h"
#include "base/text.h"
#include "options/quantity.h"

namespace proctap::emit {
namespace {

// SIGKILL, and those that dump core. The others are ways to ask a process to end.
constexpr std::array kCrashSignals{SIGKILL, SIGSEGV, SIGBUS,  SIGILL,  SIGFPE, SIGABRT,
                                   SIGTRAP, SIGSYS,  SIGQUIT, SIGXCPU, SIGXFSZ};

}  // namespace

Result<Triggers> Triggers::parse(std::span<const std::string> lists) {
  Triggers triggers;
  triggers.crash_ = lists.empty();
  for (const std::string& list : lists) {
    for (const std::string_view item : split(list, ',')) {
      if (auto added = triggers.add(trim(item)); !added) return added.error().within("--dump-on");
    }
  }
  return triggers;
}

Result<> Triggers::add(std::string_view item) {
  const std::size_t colon = item.find(':');
  const std::string kind = options::lower_case(item.substr(0, colon));
  const bool has_value = colon != std::string_view::npos;
  if (!has_value && (kind == "crash" || kind == "exit")) {
    (kind == "crash" ? crash_ : exit_) = true;
  } else if (has_value && kind == "slow") {
    const auto time = options::parse_time(trim(item.substr(colon + 1)));
    PROCTAP_TRY(time);
    slow_ns_ = std::min(slow_ns_.value_or(UINT64_MAX), static_cast<std::uint64_t>(time->count()));
  } else if (has_value && kind == "marker") {
    auto pattern = catalog::parse_pattern(trim(item.substr(colon + 1)));
    PROCTAP_TRY(pattern);
    if (pattern->arguments) {
      return usage_error("a trigger takes no signature", "give that with -m or -F");
    }
    patterns_.push_back(std::move(*pattern));
  } else {
    return usage_error(fmt::format("'{}' is no trigger", item),
                       "give some of crash, exit, slow:TIME and marker:PATTERN");
  }
  return {};
}

std::optional<Trigger> Triggers::for_end(int wait_status) const {
  const bool crashed =
      WIFSIGNALED(wait_status) && std::ranges::count(kCrashSignals, WTERMSIG(wait_status)) != 0;
  if (crashed && crash_) return Trigger::crash;
  return exit_ ? std::optional(Trigger::exit) : std::nullopt;
}

bool Triggers::is_chosen(const MarkerInfo& info) {
  if (info.id >= chosen_.size()) chosen_.resize(info.id + 1);
  std::optional<bool>& chosen = chosen_[info.id];
  if (!chosen) {
    chosen = std::ranges::any_of(patterns_, [&](const catalog::Pattern& pattern) {
      return pattern.allows_provider(info.provider) && pattern.allows_name(info.name);
    });
  }
  return *chosen;
}

}  // namespace proctap::emit
