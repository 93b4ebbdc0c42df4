#include <fmt/core.h>

#include <array>
#include <vector>

#include "cli/verbs.h"
#include "manual.h"

namespace proctap::manual {
namespace {

using cli::Operands;
using cli::Option;
using cli::Verb;

// How each shell offers a kind of value.
struct Offer {
  std::string_view bash, zsh, fish;
};

const Offer& offer_for(const Option& option) {
  // In the order of options::Completion.
  static constexpr std::array kOffers{
      Offer{"none", " ", "-x"},
      Offer{"file", "_files", "-r -F"},
      Offer{"directory", "_files -/", "-x -a '(__fish_complete_directories)'"},
      Offer{"pid", "_pids", "-x -a '(__fish_complete_pids)'"},
      Offer{"user", "_users", "-x -a '(__fish_complete_users)'"},
      Offer{"command", "_command_names -e", "-x -a '(__fish_complete_command)'"},
  };
  return kOffers.at(static_cast<std::size_t>(option.completion));
}

std::vector<std::string> flags_of(const Option& option) {
  std::vector<std::string> flags{option.flag()};
  if (option.letter != 0 && !option.name.empty()) flags.push_back({'-', option.letter});
  return flags;
}

// One word in any of the three shells.
std::string shell_quoted(std::string_view text) {
  return fmt::format("'{}'", replace_all(text, "'", "'\\''"));
}

// A menu has room for the first clause only.
std::string_view label_of(const Option& option) {
  return option.help.substr(0, option.help.find_first_of(";[("));
}

std::string zsh_spec(const Option& option, const std::string& flag) {
  const std::string_view glue = option.is_switch() ? "" : flag.starts_with("--") ? "=" : "+";
  std::string spec =
      fmt::format("{}{}{}[{}]", option.repeats ? "*" : "", flag, glue, label_of(option));
  if (option.is_switch()) return spec;
  const std::string action = option.choices.empty() ? std::string(offer_for(option).zsh)
                                                    : fmt::format("({})", option.choices);
  return fmt::format("{}:{}:{}", spec, option.value, action);
}

std::string fish_line(const Verb& verb, const Option& option) {
  std::string line = fmt::format("complete -c proctap -n '__proctap_options_of {}'", verb.name);
  if (!option.name.empty()) line += fmt::format(" -l {}", option.name);
  if (option.letter != 0) line += fmt::format(" -s {}", option.letter);
  if (!option.choices.empty()) {
    line += fmt::format(" -x -a {}", shell_quoted(option.choices));
  } else if (!option.is_switch()) {
    line += fmt::format(" {}", offer_for(option).fish);
  }
  return fmt::format("{} -d {}\n", line, shell_quoted(label_of(option)));
}

}  // namespace

std::string bash_tables() {
  std::string text;
  for (const Verb& verb : cli::verbs()) {
    std::string all;
    for (const Option* option : verb.options()) {
      for (const std::string& flag : flags_of(*option)) {
        all += flag + ' ';
        if (option->is_switch()) continue;
        const auto offer = option->choices.empty() ? offer_for(*option).bash : option->choices;
        text += fmt::format("  offers['{} {}']={}\n", verb.name, flag, shell_quoted(offer));
      }
    }
    text += fmt::format("  flags[{}]='{}--help'\n", verb.name, all);
    if (verb.operands == Operands::files) text += fmt::format("  offers[{}]='file'\n", verb.name);
  }
  return text;
}

std::string zsh_tables() {
  std::string commands;
  std::string cases;
  for (const Verb& verb : cli::verbs()) {
    commands += fmt::format("  {}\n", shell_quoted(fmt::format("{}:{}", verb.name, verb.summary)));
    cases += fmt::format("  {}) specs+=(\n", verb.name);
    for (const Option* option : verb.options()) {
      for (const std::string& flag : flags_of(*option)) {
        cases += fmt::format("    {}\n", shell_quoted(zsh_spec(*option, flag)));
      }
    }
    if (verb.operands == Operands::files) cases += "    '*:file:_files'\n";
    cases += "  ) ;;\n";
  }
  return fmt::format("verbs=(\n{})\ncase $words[2] in\n{}esac\n", commands, cases);
}

std::string fish_tables() {
  std::string text;
  for (const Verb& verb : cli::verbs()) {
    text += fmt::format("complete -c proctap -n __fish_use_subcommand -a {} -d {}\n", verb.name,
                        shell_quoted(verb.summary));
    if (verb.operands == Operands::files) {
      text += fmt::format("complete -c proctap -n '__proctap_options_of {}' -F\n", verb.name);
    }
    for (const Option* option : verb.options()) text += fish_line(verb, *option);
  }
  return text;
}

}  // namespace proctap::manual
