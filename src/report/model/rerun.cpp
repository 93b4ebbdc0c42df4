#include "report/model/rerun.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/diagnostics.h"
#include "base/shell_word.h"
#include "report/words.h"

namespace proctap::report {
namespace {

// The file to run with `argv`; empty if it is not known.
std::string program_of(const Image& image, std::span<const std::string> argv) {
  const std::string& first = argv.front();
  if (!image.filename) {
    // It was running already. A link, as in a virtual environment, can matter to the program.
    return first.starts_with('/') ? first : image.exe.value_or("");
  }
  const std::string& asked = *image.filename;
  if (asked.starts_with("/proc/") || asked.starts_with("/dev/fd/")) return image.exe.value_or("");
  // For a script the kernel has put the interpreter and its option, if any, before the file.
  const auto after_first = argv.subspan(1, std::min<std::size_t>(argv.size() - 1, 2));
  const bool is_script = base_name(first) != base_name(asked) && first.find('/') != first.npos &&
                         std::ranges::count(after_first, asked) > 0;
  if (is_script) return first;
  return asked.find('/') == asked.npos ? fmt::format("./{}", asked) : asked;
}

std::string obstacle_to(const Image& image) {
  if (!image.argv || image.argv->empty()) return "Its command line was not recorded.";
  if (image.argv_partial == "truncated") return "Its command line was cut; raise --max-argv.";
  if (image.argv_is_title) return "It had written a title over its command line.";
  if (image.paths_cut) return "The path of its program or of its folder was cut.";
  if (program_of(image, *image.argv).empty()) return "Its program was not recorded.";
  return {};
}

}  // namespace

std::string exact_word(std::string_view bytes) {
  // zsh expands a word that starts with "=".
  if (printable(bytes) == bytes && !bytes.starts_with('=')) return shell_word(bytes);
  std::string word = "$'";
  for (const char letter : bytes) {
    // A shell without this form reads "$" and a quoted text, which an escaped quote would end.
    const bool is_plain = letter >= ' ' && letter <= '~' && letter != '\'' && letter != '\\';
    word += is_plain ? std::string(1, letter)
                     : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return word + '\'';
}

Rerun rerun_of(const ProcessRecord& process) {
  const Image& image = *process.image;
  Rerun rerun;
  if (std::string obstacle = obstacle_to(image); !obstacle.empty() || !image.argv) {
    rerun.notes.push_back(std::move(obstacle));
    return rerun;
  }
  const std::span<const std::string> argv = *image.argv;
  const auto note_if = [&](bool holds, std::string_view note) {
    if (holds) rerun.notes.emplace_back(note);
  };
  note_if(process.inherited, "It was forked: this starts the program that it was forked from.");
  note_if(!image.cwd, "Its folder was not recorded.");
  note_if(image.container_id.has_value(), "It ran in a container, and its paths are those there.");
  note_if(image.argv_partial == "redacted", "An argument was redacted.");
  note_if(image.env_cut, "It had more variables than were recorded.");

  std::vector<std::string> words;
  for (const Variable& variable : image.env ? *image.env : std::span<const Variable>()) {
    if (!variable.is_exact || !variable.value) {
      rerun.notes.push_back(fmt::format("{} is left out: it was redacted or cut.", variable.name));
      continue;
    }
    if (words.empty()) words.emplace_back("env");
    if (words.size() == 1 && variable.name.starts_with('-')) words.emplace_back("--");
    words.push_back(fmt::format("{}={}", variable.name, *variable.value));
  }
  std::string program = program_of(image, argv);
  if (program.starts_with('-')) program = fmt::format("./{}", program);
  // Some programs act on the name that they are given, and env takes a word with "=" for its own.
  if (base_name(program) != base_name(argv.front()) || program.find('=') != program.npos) {
    words.insert(words.end(), {"bash", "-c", R"(exec -a "$0" "$@")", argv.front()});
  }
  words.push_back(std::move(program));
  words.insert(words.end(), argv.begin() + 1, argv.end());

  std::string line;
  for (const std::string& word : words)
    line.append(line.empty() ? "" : " ").append(exact_word(word));
  rerun.command = image.cwd ? fmt::format("(cd {} && {})", exact_word(*image.cwd), line) : line;
  return rerun;
}

}  // namespace proctap::report
