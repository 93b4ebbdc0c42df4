// The only file that includes toml++.
#include "cli/config_file.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <utility>

#include "base/diagnostics.h"
#include "base/errors.h"
#include "base/text.h"
#include "options/values.h"

namespace proctap::cli {
namespace {

// toml++ recurses once for each part of a dotted key, without a limit.
constexpr std::ptrdiff_t kMostDotsInLine = 1000;
constexpr std::size_t kLongestJobName = 64;

Result<> check_limits(std::string_view text, const std::string& path) {
  if (text.size() > kLargestConfig) {
    return usage_error(path + ": the file is larger than 1 MiB", "is it a configuration file?");
  }
  // A reload that met a half-saved file would otherwise drop every target.
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    return usage_error(path + ": the file is empty",
                       "was it saved whole? If it is meant to set nothing, put a # comment in it");
  }
  if (text.find('\0') != std::string_view::npos) {
    return usage_error(path + ": the file holds NUL bytes, so it is UTF-16 or not text",
                       "save it as UTF-8");
  }
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (std::ranges::count(line, '.') > kMostDotsInLine) {
      return usage_error(fmt::format("the line has more than {} dots", kMostDotsInLine),
                         "put each item of a long list on a line of its own")
          .within(config_place(path, number));
    }
  }
  return {};
}

std::string_view syntax_hint(std::string_view description, std::string_view text) {
  const auto mentions = [&](std::string_view word) {
    return description.find(word) != std::string_view::npos;
  };
  if (mentions("utf-8")) return "save the file as UTF-8";
  if (mentions("redefine")) return R"(give each key once; several values make a list: ["a", "b"])";
  if (text.find('\r') != std::string_view::npos && text.find("\r\n") == std::string_view::npos) {
    return "end the lines with LF or CRLF, not with CR alone";
  }
  if (text.find("\u00a0") != std::string_view::npos) {
    return "the file has no-break spaces, as text from a web page does; make them plain spaces";
  }
  if (text.find("```") != std::string_view::npos) return "remove the ``` lines of Markdown";
  return R"(write key = value, with text, sizes and times in straight quotes: ring-size = "8M")";
}

Result<std::string> text_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean()) return std::string(truth->get() ? "true" : "false");
  return usage_error("the value is not text, a number, true or false", "put it in quotes");
}

Result<> add_value(const Option& option, const toml::node& node, std::vector<Assignment>& values) {
  if (node.is_boolean() && !option.is_switch()) {
    return usage_error("this key is not a switch",
                       fmt::format("give it a value: {}", option.value));
  }
  auto text = text_of(node);
  PROCTAP_TRY(text);
  values.push_back({&option, std::move(*text), node.source().begin.line});
  return {};
}

Result<> add_values(const Option& option, const toml::node& node, std::vector<Assignment>& values) {
  const toml::array* list = node.as_array();
  if (list == nullptr) return add_value(option, node, values);
  if (!option.repeats && list->size() != 1) {
    return usage_error("this key takes one value, not a list", "write it without brackets");
  }
  // No value at all would leave the default, which is every choice.
  if (list->empty() && !option.choices.empty()) {
    return usage_error("the list is empty", fmt::format("name some of: {}", option.choices));
  }
  for (const toml::node& item : *list) PROCTAP_TRY(add_value(option, item, values));
  return {};
}

Error unknown_key(std::string_view key, std::span<const Option* const> options) {
  if (key == "job" || key == "name") {
    return usage_error(fmt::format("unknown key '{}'", key),
                       R"(a job begins with a line [[job]], and then has name = "...")");
  }
  std::vector<std::string> keys;
  for (const Option* option : options) keys.emplace_back(option->name);
  return usage_error(
      fmt::format("unknown key '{}'", key),
      options::suggest(key, keys, "the keys are the long options that --help lists"));
}

Result<> add_key(std::string_view key, const toml::node& node,
                 std::span<const Option* const> options, ConfigSection& section) {
  if (node.is_table() || node.is_array_of_tables()) {
    return usage_error(
        fmt::format("'{}' is a section, and the only one there can be is [[job]]", key),
        "write keys at the top level, with no [heading] above them, or below a "
        "[[job]], which has two pairs of brackets");
  }
  const auto option = std::ranges::find(options, key, &Option::name);
  if (option == options.end()) return unknown_key(key, options);
  section.keys.push_back(*option);
  const bool drops_default = !section.job.empty() && node.is_array() && node.as_array()->empty();
  if (drops_default) return {};
  const Result<> added = add_values(**option, node, section.values);
  return added ? added : added.error().within(key);
}

// `skipped` is a key that is no option.
Result<> add_keys(const toml::table& table, std::string_view skipped, const std::string& path,
                  std::span<const Option* const> options, ConfigSection& section) {
  std::vector<std::pair<std::size_t, std::string_view>> keys;
  for (const auto& [key, node] : table) {
    if (skipped.empty() || key != skipped) keys.emplace_back(key.source().begin.line, key.str());
  }
  std::ranges::sort(keys);
  for (const auto& [line, key] : keys) {
    if (auto added = add_key(key, table.at(key), options, section); !added) {
      return added.error().within(config_place(path, line));
    }
  }
  return {};
}

// A name goes into lines, metrics' labels and messages as it is.
Result<std::string> name_of_job(const toml::table& job, std::span<const ConfigSection> earlier) {
  if (earlier.size() > kMostJobs) {
    return usage_error(fmt::format("there are more than {} jobs", kMostJobs),
                       "a job can have many selectors and markers; or run a second collector");
  }
  const std::string name = job["name"].value_or(std::string());
  if (name.empty()) return usage_error("this job has no name", R"(give it one: name = "slow")");
  if (name.size() > kLongestJobName || printable(name) != name || trim(name) != name ||
      name.find_first_of("\"\\") != std::string::npos) {
    return usage_error(fmt::format("'{}' cannot be a job's name", name),
                       fmt::format("use at most {} bytes, with no quote, backslash or control "
                                   "character, and no space at either end",
                                   kLongestJobName));
  }
  if (std::ranges::count(earlier, name, &ConfigSection::job) != 0) {
    return usage_error(fmt::format("two jobs are named '{}'", name), "give each its own name");
  }
  return name;
}

Result<std::vector<ConfigSection>> sections_of(const toml::table& table, const std::string& path,
                                               std::span<const Option* const> options) {
  std::vector<ConfigSection> sections(1);
  const toml::array* jobs = table["job"].is_array_of_tables() ? table["job"].as_array() : nullptr;
  PROCTAP_TRY(add_keys(table, jobs != nullptr ? "job" : "", path, options, sections.front()));
  if (jobs == nullptr) return sections;
  for (const toml::node& job : *jobs) {
    const std::size_t line = job.source().begin.line;
    auto name = name_of_job(*job.as_table(), sections);
    if (!name) return name.error().within(config_place(path, line));
    sections.push_back({std::move(*name), line});
    PROCTAP_TRY(add_keys(*job.as_table(), "name", path, options, sections.back()));
  }
  return sections;
}

}  // namespace

Result<std::vector<ConfigSection>> parse_config(std::string_view text, const std::string& path,
                                                std::span<const Option* const> options) {
  PROCTAP_TRY(check_limits(text, path));
  try {
    return sections_of(toml::parse(text), path, options);
  } catch (const toml::parse_error& error) {
    return usage_error(std::string(error.description()),
                       std::string(syntax_hint(error.description(), text)))
        .within(config_place(path, error.source().begin.line));
  }
}

std::string config_place(const std::string& path, std::size_t line) {
  return fmt::format("{}:{}", path, line);
}

}  // namespace proctap::cli
