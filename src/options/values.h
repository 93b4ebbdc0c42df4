// Parsers that store an option's text in a member, chosen by the member's type.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/errors.h"
#include "proctap/error.h"

namespace proctap::options {

Result<> store(bool& member, std::string_view text);
Result<> store(std::string& member, std::string_view text);
Result<> store(std::vector<std::string>& member, std::string_view text);
Result<> store(std::uint32_t& member, std::string_view text);
Result<> store(std::uint64_t& member, std::string_view text);
Result<> store(std::chrono::nanoseconds& member, std::string_view text);

template <typename T>
Result<> store(std::optional<T>& member, std::string_view text) {
  return store(member.emplace(), text);
}

Result<> store_size(std::uint64_t& member, std::string_view text);
// "-" is standard output, which an empty path stands for.
Result<> store_output(std::string& member, std::string_view text);

// The position of `text`, in any case, among the words of `choices`, which spaces separate.
Result<std::size_t> position_among(std::string_view text, std::string_view choices);

Result<> store_choice(std::string& member, std::string_view text, std::string_view choices);

// `choices` are in the order of the enumerators.
template <typename Enum>
requires std::is_enum_v<Enum> Result<> store_choice(Enum& member, std::string_view text,
                                                    std::string_view choices) {
  const auto position = position_among(text, choices);
  PROCTAP_TRY(position);
  member = static_cast<Enum>(*position);
  return {};
}

// The items of a list, which commas or white space separate, as in the output of pgrep and pidof.
// An empty list is an error.
Result<std::vector<std::string_view>> items_of(std::string_view text);

// These add the items of a list.
Result<> store_pids(std::vector<std::int32_t>& member, std::string_view text);
Result<> store_users(std::vector<std::string>& member, std::string_view text);

// Refuses a value of the option `flag` that is outside two bounds, which parse_size must accept.
Result<> check_range(std::string_view flag, std::uint64_t value, std::string_view least,
                     std::string_view most);

// "did you mean ...?" if one of `candidates` is near `word`, else `otherwise`.
std::string suggest(std::string_view word, std::span<const std::string> candidates,
                    std::string_view otherwise);

}  // namespace proctap::options
