#include "options/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/errors.h"
#include "base/text.h"
#include "options/quantity.h"

namespace proctap::options {
namespace {

template <typename Member, typename Parsed>
Result<> assign(Member& member, const Result<Parsed>& parsed) {
  PROCTAP_TRY(parsed);
  member = static_cast<Member>(*parsed);
  return {};
}

}  // namespace

Result<std::size_t> position_among(std::string_view text, std::string_view choices) {
  const auto words = split(choices, ' ');
  const auto found = std::ranges::find(words, lower_case(trim(text)));
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  const std::vector<std::string> names(words.begin(), words.end());
  std::string listed;
  for (const std::string& name : names) listed += (listed.empty() ? "" : ", ") + name;
  return usage_error(fmt::format("'{}' is not one of {}", text, listed),
                     suggest(text, names, "write one of those words"));
}

Result<std::vector<std::string_view>> items_of(std::string_view text) {
  constexpr std::string_view kSeparators = ", \t\r\n";
  std::vector<std::string_view> items;
  for (std::size_t at = text.find_first_not_of(kSeparators); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kSeparators, at);
    items.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(kSeparators, end);
  }
  if (items.empty()) return usage_error("the list is empty", "name at least one item");
  return items;
}

Result<> store(bool& member, std::string_view text) { return assign(member, parse_switch(text)); }

Result<> store(std::string& member, std::string_view text) {
  if (text.empty()) return usage_error("the value is empty", "give one, or leave the option out");
  if (text.find('\0') != std::string_view::npos) {
    return usage_error("the value holds a NUL character", "remove it");
  }
  member = text;
  return {};
}

Result<> store(std::vector<std::string>& member, std::string_view text) {
  return store(member.emplace_back(), text);
}

Result<> store(std::uint32_t& member, std::string_view text) {
  return assign(member, parse_number(text, std::numeric_limits<std::uint32_t>::max()));
}

Result<> store(std::uint64_t& member, std::string_view text) {
  return assign(member, parse_number(text, std::numeric_limits<std::uint64_t>::max()));
}

Result<> store(std::chrono::nanoseconds& member, std::string_view text) {
  return assign(member, parse_time(text));
}

Result<> store_size(std::uint64_t& member, std::string_view text) {
  return assign(member, parse_size(text));
}

Result<> store_output(std::string& member, std::string_view text) {
  PROCTAP_TRY(store(member, text));
  if (member == "-") member.clear();
  return {};
}

Result<> store_choice(std::string& member, std::string_view text, std::string_view choices) {
  PROCTAP_TRY(position_among(text, choices));
  member = lower_case(trim(text));
  return {};
}

Result<> store_pids(std::vector<std::int32_t>& member, std::string_view text) {
  const auto items = items_of(text);
  PROCTAP_TRY(items);
  for (const std::string_view item : *items) {
    const auto pid = parse_number(item, std::numeric_limits<std::int32_t>::max());
    if (!pid) {
      return usage_error(fmt::format("'{}' is not a process id", item),
                         "write its number, as in 4242; --exe selects processes by name");
    }
    member.push_back(static_cast<std::int32_t>(*pid));
  }
  return {};
}

Result<> store_users(std::vector<std::string>& member, std::string_view text) {
  for (const std::string_view user : split(text, ',')) PROCTAP_TRY(store(member, trim(user)));
  return {};
}

Result<> check_range(std::string_view flag, std::uint64_t value, std::string_view least,
                     std::string_view most) {
  if (value >= *parse_size(least) && value <= *parse_size(most)) return {};
  return usage_error(fmt::format("{} cannot be {}", flag, value),
                     fmt::format("give a value from {} to {}", least, most));
}

std::string suggest(std::string_view word, std::span<const std::string> candidates,
                    std::string_view otherwise) {
  const std::vector<std::string> near = nearest(word, candidates, 1);
  return near.empty() ? std::string(otherwise) : fmt::format("did you mean '{}'?", near.front());
}

}  // namespace proctap::options
