#include "process/environment.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"

namespace proctap::process {
namespace {

constexpr std::size_t kLongestVariableName = 256;
constexpr std::array<std::string_view, 13> kSecretWords{
    "AUTH", "COOKIE", "CRED",   "DSN",     "KEY",   "PASS",   "PRIVATE",
    "PWD",  "SALT",   "SECRET", "SESSION", "TOKEN", "WEBHOOK"};

bool suggests_secret(std::string name) {
  if (name == "PWD" || name == "OLDPWD") return false;
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return std::ranges::any_of(
      kSecretWords, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

// As in postgres://app:secret@db/shop.
bool has_url_with_user(std::string_view value) {
  for (std::size_t at = value.find("://"); at != std::string_view::npos;
       at = value.find("://", at + 1)) {
    const std::size_t end = value.find_first_of("@/ ", at + 3);
    if (end != std::string_view::npos && value[end] == '@') return true;
  }
  return false;
}

// It becomes a key, so it must read the same in every format.
bool is_plain_name(std::string_view name) {
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  return !name.empty() && name.size() <= kLongestVariableName &&
         std::ranges::all_of(name, is_visible);
}

}  // namespace

bool EnvironmentReader::is_secret(const std::string& name, std::string_view value) {
  if (value.empty()) return false;
  if (argv_.read({value}).redacted) return true;
  return std::ranges::find(patterns_, name) == patterns_.end() &&
         (suggests_secret(name) || has_url_with_user(value));
}

std::optional<Environment> EnvironmentReader::read(Text bytes) {
  if (patterns_.empty()) return {};
  variables_.clear();
  bool truncated = bytes.state != ValueState::whole;
  for (std::string_view rest = bytes.text; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find('\0'));
    const bool is_cut = truncated && entry.size() == rest.size();
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name.size() == entry.size() || !is_plain_name(name)) continue;
    const std::string whole_name(name);
    const auto chooses = [&](const std::string& glob) { return glob_matches(glob, whole_name); };
    // Of two with one name, getenv gives the first.
    if (std::ranges::none_of(patterns_, chooses) ||
        std::ranges::find(variables_, name, &NamedText::name) != variables_.end()) {
      continue;
    }
    if (variables_.size() == kMostVariables) return Environment{variables_, true};
    const std::string_view value = entry.substr(name.size() + 1);
    if (is_secret(whole_name, value)) {
      variables_.push_back({name, {}, true});
    } else {
      const bool is_whole = !is_cut && value.size() <= longest_value_;
      variables_.push_back({name,
                            {value.substr(0, longest_value_),
                             is_whole ? ValueState::whole : ValueState::truncated}});
    }
  }
  return Environment{variables_, truncated};
}

}  // namespace proctap::process
