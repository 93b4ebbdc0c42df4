#include "process/argv.h"

#include <algorithm>

namespace proctap::process {
namespace {

constexpr std::string_view kBlanks = " \t\n";
constexpr auto kNowhere = std::string_view::npos;

// Where the shell word that starts at `at` ends.
std::size_t end_of_value(std::string_view word, std::size_t at) {
  while (at < word.size() && kBlanks.find(word[at]) == kNowhere) {
    if (word[at] == '\'' || word[at] == '"')
      at = std::min(word.find(word[at], at + 1), word.size());
    else if (word[at] == '\\')
      ++at;
    ++at;
  }
  return std::min(at, word.size());
}

// The start of the first value, from `from` on, that follows `flag` within the word.
std::size_t find_value(std::string_view word, std::string_view flag, std::size_t from) {
  for (std::size_t at = word.find(flag, from); at != kNowhere; at = word.find(flag, at + 1)) {
    const std::size_t after = at + flag.size();
    if (after == word.size()) break;
    if (at > 0 && std::string_view(" \t\n'\"=").find(word[at - 1]) == kNowhere) continue;
    if (word[after] == '=') return after + 1;
    if (kBlanks.find(word[after]) != kNowhere) return word.find_first_not_of(kBlanks, after);
  }
  return kNowhere;
}

// Appends the word without its secrets to `edited`, unless it has none.
bool cut_secrets(std::string_view word, const std::vector<std::string>& flags,
                 std::string& edited) {
  std::vector<std::pair<std::size_t, std::size_t>> cuts;
  for (const std::string& flag : flags) {
    for (std::size_t at = find_value(word, flag, 0); at != kNowhere;) {
      // A word that is FLAG=VALUE has been through the shell already: all the rest is the value.
      const bool whole = at == flag.size() + 1 && word[flag.size()] == '=';
      cuts.emplace_back(at, whole ? word.size() : end_of_value(word, at));
      at = find_value(word, flag, cuts.back().second);
    }
  }
  if (cuts.empty()) return false;
  std::ranges::sort(cuts);
  std::size_t kept = 0;
  for (const auto& [begin, end] : cuts) {
    if (begin > kept) edited += word.substr(kept, begin - kept);
    kept = std::max(kept, end);
  }
  edited += word.substr(kept);
  return true;
}

}  // namespace

std::string_view without_title_padding(std::string_view command_line) {
  constexpr std::size_t kMostEmptyArguments = 8;
  const std::string_view words = command_line.substr(0, command_line.find_last_not_of('\0') + 1);
  const bool is_title =
      words.find('\0') == kNowhere && (words.ends_with(':') || words.find(": ") != kNowhere);
  const bool is_padded = is_title || command_line.size() - words.size() > kMostEmptyArguments + 1;
  return is_padded ? command_line.substr(0, words.size() + 1) : command_line;
}

ArgvReader::ArgvReader(const Options& options) : flags_(options.redact_args) {
  if (!options.no_redact) flags_.emplace_back("-setcookie");
}

Argv ArgvReader::read(Text bytes) {
  words_.clear();
  edited_.clear();
  edited_.reserve(bytes.text.size());  // so that views into it stay valid
  bool redacted = false;
  bool is_secret = false;
  for (std::string_view rest = bytes.text; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find('\0'));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    const std::size_t before = edited_.size();
    if (is_secret || cut_secrets(word, flags_, edited_)) {
      words_.push_back(std::string_view(edited_).substr(before));
      redacted = true;
    } else {
      words_.push_back(word);
    }
    is_secret = std::ranges::find(flags_, word) != flags_.end();
  }
  return {words_, bytes.state, redacted};
}

}  // namespace proctap::process
