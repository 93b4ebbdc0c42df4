#include "report/words.h"

#include <fmt/core.h>

#include <array>

#include "base/duration_text.h"
#include "base/shell_word.h"
#include "base/text.h"

namespace proctap::report {

std::string grouped(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string counted(std::uint64_t number, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : plural);
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array<std::string_view, 7> kUnits{"B", "K", "M", "G", "T", "P", "E"};
  if (bytes < 1000) return fmt::format("{}B", bytes);
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 999.5; ++unit) amount /= 1024;
  return three_digits(amount).append(kUnits.at(unit));
}

std::span<const std::string_view> without_padding(std::span<const std::string_view> argv) {
  constexpr std::size_t kMostEmptyArguments = 4;  // that a real command line is taken to end with
  std::size_t kept = argv.size();
  while (kept > 1 && trim(argv[kept - 1]).empty()) --kept;
  const bool is_title = kept == 1 && argv.front().find(' ') != std::string_view::npos;
  return is_title || argv.size() - kept > kMostEmptyArguments ? argv.first(kept) : argv;
}

std::string command_text(std::span<const std::string> argv) {
  if (argv.empty()) return {};
  std::string_view program = argv.front();
  // A title that a process gave itself is no path.
  if (program.find(' ') == std::string_view::npos && !program.ends_with('/')) {
    program.remove_prefix(program.rfind('/') + 1);
  }
  std::string text(program);
  for (const std::string& word : argv.subspan(1)) text.append(" ").append(shell_word(word));
  return text;
}

}  // namespace proctap::report
