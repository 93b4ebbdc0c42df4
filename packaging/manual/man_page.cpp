#include <fmt/core.h>

#include "cli/help.h"
#include "cli/verbs.h"
#include "manual.h"

namespace proctap::manual {
namespace {

// Hyphens and quotes must come out as typed, so that they can be searched for and pasted.
std::string roff(std::string_view text) {
  return replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq");
}

std::string option_entry(const cli::Option& option) {
  std::string names = fmt::format("\\fB{}\\fR", roff(option.flag()));
  if (option.letter != 0 && !option.name.empty()) {
    names = fmt::format("\\fB\\-{}\\fR, {}", option.letter, names);
  }
  if (!option.is_switch()) names += fmt::format(" \\fI{}\\fR", roff(option.value));
  return fmt::format(".TP\n{}\n{}\n", names, roff(cli::description_of(option)));
}

}  // namespace

std::string man_commands() {
  std::string text;
  for (const cli::Verb& verb : cli::verbs()) {
    text += fmt::format(".SS \"proctap {} {}\"\n{}\n", verb.name, roff(cli::synopsis_of(verb)),
                        roff(verb.description));
    if (verb.id == cli::VerbId::collect) continue;  // its options are among those of trace
    for (const cli::OptionGroup& group : verb.groups) {
      if (verb.groups.size() > 1) text += fmt::format(".PP\n{}:\n", group.title);
      for (const cli::Option& option : group.options) text += option_entry(option);
    }
  }
  text += ".SH EXAMPLES\n";
  for (const cli::Verb& verb : cli::verbs()) {
    for (const cli::Example& example : verb.examples) {
      text += fmt::format(".TP 4\n{}\n.B {}\n", roff(example.purpose), roff(example.line));
    }
  }
  return text;
}

}  // namespace proctap::manual
