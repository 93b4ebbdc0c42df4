#include "process/environment.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"

namespace proctap::process {
namespace {

constexpr std::size_t kLongestVariableName = 256;
constexpr auto kSecretWords = std::to_array<std::string_view>(
    {"AUTH", "COOKIE", "CRED", "DSN", "JWT", "KEY", "PASS", "PRIVATE", "PWD", "SALT", "SECRET",
     "SESSION", "TOKEN", "WEBHOOK"});

bool suggests_secret(std::string name) {
  if (name == "PWD" || name == "OLDPWD") return false;
  for (char& letter : name) {
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  return name.ends_with("_PW") || name.ends_with("_PAT") ||
         std::ranges::any_of(kSecretWords, [&](std::string_view word) {
           return name.find(word) != std::string::npos;
         });
}

// As in -Ddb.password=x, ?token=x and {"secret": "x"}. A ':' counts only after a quote, since it
// also separates the directories of a search path.
bool assigns_secret(std::string_view value) {
  std::string name;
  bool is_quoted = false;
  for (const char letter : value) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.' ||
        letter == '-') {
      name += letter;
      is_quoted = false;
    } else if ((letter == '"' || letter == '\'') && !name.empty()) {
      is_quoted = true;
    } else {
      if ((letter == '=' || (letter == ':' && is_quoted)) && suggests_secret(name)) return true;
      name.clear();
    }
  }
  return false;
}

// As in postgres://app@db and app:secret@tcp(db). A password may have a '/', so after a scheme only
// a port ends the search for '@'. A word that `is_cut` may have lost its '@'.
bool has_user(std::string_view word, bool is_cut) {
  const std::size_t last_at = is_cut ? word.size() : word.rfind('@');
  if (last_at == std::string_view::npos) return false;
  const std::vector<std::string_view> parts = split(word.substr(0, last_at), '/');
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const bool follows_scheme = i >= 2 && parts[i - 1].empty() && parts[i - 2].ends_with(':');
    if (i > 0 && !follows_scheme) continue;
    const std::string_view part = parts[i];
    const bool has_at = i + 1 == parts.size() || part.find('@') != std::string_view::npos;
    const std::size_t colon = part.find(':');
    const bool has_password =
        colon != std::string_view::npos &&
        part.find_first_not_of("0123456789", colon + 1) != std::string_view::npos;
    if (follows_scheme ? has_at || has_password : has_at && colon != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

bool holds_credentials(std::string_view value, bool is_cut) {
  const std::vector<std::string_view> words = split(value, ' ');
  return assigns_secret(value) || std::ranges::any_of(words, [&](const std::string_view& word) {
           return has_user(word, is_cut && &word == &words.back());
         });
}

// It becomes a key, so it must read the same in every format.
bool is_plain_name(std::string_view name) {
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  return !name.empty() && name.size() <= kLongestVariableName &&
         std::ranges::all_of(name, is_visible);
}

}  // namespace

bool EnvironmentReader::is_secret(const std::string& name, std::string_view value, bool is_cut) {
  if (value.empty()) return false;
  if (argv_.read({value}).redacted) return true;
  return std::ranges::find(patterns_, name) == patterns_.end() &&
         (suggests_secret(name) || holds_credentials(value, is_cut));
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
    if (is_secret(whole_name, value, is_cut)) {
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
