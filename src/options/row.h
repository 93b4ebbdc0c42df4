// A row says all that there is to say of one option. The command line, the configuration file,
// --help, the man page, the shell completions, validation and reloading all work from the rows.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "proctap/error.h"

// A Row::store that passes one member of the settings, the text and any further arguments to
// `parser`, which is normally one of options/values.h.
#define PROCTAP_STORE(parser, member, ...)                           \
  [](auto& settings, std::string_view text) {                        \
    return parser(settings.member, text __VA_OPT__(, ) __VA_ARGS__); \
  }

// A Row::check that `member` is from `least` to `most`, which are spelled as sizes are.
#define PROCTAP_RANGE(member, least, most)                                      \
  [](const auto& settings, std::string_view flag) {                             \
    return ::proctap::options::check_range(flag, settings.member, least, most); \
  }

// A Row::fixed for an option that is held in `member`.
#define PROCTAP_FIXED(member) \
  [](const auto& running, const auto& next) { return running.member == next.member; }

namespace proctap::options {

// What a shell can offer for a value.
enum class Completion : std::uint8_t { none, file, directory, pid, user, program };

// What a user sees of an option. The views are of texts that last as long as the program.
struct Usage {
  std::string_view name;     // the long option, and its key in a configuration file; may be empty
  char letter = 0;           // the short option, if there is one
  std::string_view value{};  // what --help calls its value; empty for a switch
  std::string_view help{};
  bool repeats = false;        // values add up; otherwise the last one holds
  std::string_view choices{};  // the words that it takes, separated by spaces
  Completion completion = Completion::none;

  [[nodiscard]] bool is_switch() const { return value.empty(); }
  // "--name", or "-l" if it has no name.
  [[nodiscard]] std::string flag() const {
    return name.empty() ? std::string{'-', letter} : "--" + std::string(name);
  }
};

// `Settings` is the struct that holds the option's value. Only `usage` and `store` are required.
template <typename Settings>
struct Row {
  Usage usage;
  // Stores one value. A switch gets "true" unless the user wrote something else.
  Result<> (*store)(Settings& settings, std::string_view text) = nullptr;
  // Runs before the first value is stored, for a list whose values replace its default.
  void (*clear)(Settings& settings) = nullptr;
  // Refuses a value that is out of range, whether it was parsed or set through the library.
  Result<> (*check)(const Settings& settings, std::string_view flag) = nullptr;
  // Present if a reload cannot change the option. It returns whether the value is the same.
  bool (*fixed)(const Settings& running, const Settings& next) = nullptr;
};

template <typename Settings>
using Rows = std::vector<Row<Settings>>;

// The error of the first row whose `check` refuses `settings`.
template <typename Settings>
Result<> check_values(const Rows<Settings>& rows, const Settings& settings) {
  for (const Row<Settings>& row : rows) {
    if (row.check != nullptr) PROCTAP_TRY(row.check(settings, row.usage.flag()));
  }
  return {};
}

// An error that names the first row that is `fixed` and has another value in `next`.
template <typename Settings>
Result<> check_fixed(const Rows<Settings>& rows, const Settings& running, const Settings& next) {
  for (const Row<Settings>& row : rows) {
    if (row.fixed == nullptr || row.fixed(running, next)) continue;
    return usage_error(std::string(row.usage.name) + " cannot change in a reload",
                       "restart proctap");
  }
  return {};
}

}  // namespace proctap::options
