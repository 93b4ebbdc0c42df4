// The only file that includes CLI11, which is slow to compile.
#include "cli/arguments.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <map>
#include <utility>

#include "base/errors.h"
#include "options/values.h"

namespace proctap::cli {
namespace {

using Action = Invocation::Action;

std::string see_help(const Verb& verb) { return fmt::format("see 'proctap {} --help'", verb.name); }

bool looks_like_option(std::string_view word) { return word.size() > 1 && word.starts_with('-'); }

Error unknown_verb(std::string_view word) {
  constexpr std::string_view kSeeHelp = "see 'proctap --help'";
  if (looks_like_option(word)) {
    return usage_error(
        fmt::format("'{}' is not a command", word),
        fmt::format("options follow the command, as in 'proctap trace'; {}", kSeeHelp));
  }
  std::vector<std::string> names;
  for (const Verb& verb : verbs()) names.emplace_back(verb.name);
  return usage_error(fmt::format("unknown command '{}'", word),
                     options::suggest(word, names, kSeeHelp));
}

Error unknown_option(const Verb& verb, std::string_view word) {
  const std::string_view flag = word.substr(0, word.find('='));
  std::vector<std::string> flags;
  for (const Option* option : verb.options()) flags.push_back(option->flag());
  if (!flag.starts_with("--")) flags.clear();  // every letter is near every other
  const bool has_format = verb.id == VerbId::trace || verb.id == VerbId::collect;
  return usage_error(fmt::format("{} has no option '{}'", verb.name, flag),
                     has_format && flag == "--json"
                         ? "JSON is the default; see --format"
                         : options::suggest(flag, flags, see_help(verb)));
}

Error unexpected_operand(const Verb& verb, std::string_view word) {
  std::string hint = see_help(verb);
  if (verb.id == VerbId::trace) {
    hint =
        "a command to run goes after '--', a pid after -p; quote a glob to keep it from the shell";
  } else if (verb.id == VerbId::collect) {
    hint = "collect starts no command, as trace does; a configuration file goes after --config";
  }
  return usage_error(fmt::format("unexpected argument '{}'", word), hint);
}

CLI::Option* declare(CLI::App& app, const Option& option) {
  std::string names = option.flag();
  if (option.letter != 0 && !option.name.empty()) names += std::string{',', '-', option.letter};
  CLI::Option* declared = option.is_switch() ? app.add_flag(names) : app.add_option(names);
  // With extra arguments allowed, CLI11 would take a glob such as [a,b] for a list.
  return declared->allow_extra_args(false)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

// Fills in the assignments, in the order given, and returns the words that are none.
Result<std::vector<std::string>> parse_options(std::span<const std::string> words,
                                               Invocation& invocation) {
  struct Declared {
    const Option* option = nullptr;
    std::size_t seen = 0;
  };
  try {
    CLI::App app;
    app.allow_extras();
    // Parsing stops at the first operand: if a command lacks its "--", that is the mistake to
    // report, and not the command's own options.
    app.prefix_command(invocation.verb->operands != Operands::files);
    std::map<const CLI::Option*, Declared> declared;
    for (const Option* option : invocation.verb->options()) {
      declared[declare(app, *option)].option = option;
    }
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    for (const CLI::Option* parsed : app.parse_order()) {
      auto& [option, seen] = declared.at(parsed);
      invocation.assignments.push_back({option, parsed->results().at(seen++)});
    }
    return app.remaining();
  } catch (const CLI::CallForHelp&) {
    invocation.action = Action::help;
    return std::vector<std::string>{};
  } catch (const CLI::ArgumentMismatch&) {
    return usage_error(fmt::format("{} needs a value", words.back()), see_help(*invocation.verb));
  } catch (const CLI::Error& error) {
    return usage_error(error.what(), see_help(*invocation.verb));
  }
}

// Given "--output=", as from an unset variable, CLI11 takes the next word for the value.
Result<> refuse_empty_values(std::span<const std::string> words, const Invocation& invocation) {
  for (const Option* option : invocation.verb->options()) {
    const std::string word = option->flag() + '=';
    if (std::ranges::count(words, word) >
        std::ranges::count(invocation.assignments, word, &Assignment::value)) {
      return usage_error(option->flag() + " needs a value", see_help(*invocation.verb));
    }
  }
  return {};
}

Result<Invocation> parse_verb(const Verb& verb, std::span<const std::string> words) {
  Invocation invocation{.verb = &verb};
  const auto dashes = std::ranges::find(words, "--");
  const auto others = parse_options({words.begin(), dashes}, invocation);
  PROCTAP_TRY(others);
  if (invocation.action == Action::help) return invocation;
  PROCTAP_TRY(refuse_empty_values({words.begin(), dashes}, invocation));
  for (const std::string& word : *others) {
    if (looks_like_option(word)) return unknown_option(verb, word);
    if (verb.operands != Operands::files) return unexpected_operand(verb, word);
    invocation.operands.push_back(word);
  }
  if (dashes == words.end()) return invocation;
  invocation.operands.insert(invocation.operands.end(), dashes + 1, words.end());
  if (verb.operands == Operands::none && !invocation.operands.empty()) {
    return unexpected_operand(verb, invocation.operands.front());
  }
  if (verb.operands == Operands::command && invocation.operands.empty()) {
    return usage_error("no command follows '--'", "name one, as in 'proctap trace -- make'");
  }
  return invocation;
}

}  // namespace

Result<Invocation> parse_arguments(std::span<const std::string> words) {
  if (words.empty()) return usage_error("no command given", "see 'proctap --help'");
  const std::string& first = words.front();
  if (first == "--version" || first == "-V") return Invocation{.action = Action::version};
  const bool wants_help = first == "--help" || first == "-h" || first == "help";
  if (wants_help && words.size() == 1) return Invocation{.action = Action::help};
  const std::string& name = wants_help ? words[1] : first;
  const Verb* verb = find_verb(name);
  if (verb == nullptr) return unknown_verb(name);
  if (wants_help) return Invocation{.action = Action::help, .verb = verb};
  return parse_verb(*verb, words.subspan(1));
}

}  // namespace proctap::cli
