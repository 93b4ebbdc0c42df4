// The only file that includes toml++.
#include "cli/config_file.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "options/values.h"

namespace proctap::cli {
namespace {

// toml++ recurses once for each part of a dotted key, without a limit.
constexpr std::ptrdiff_t kMostDotsInLine = 1000;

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
  std::vector<std::string> keys;
  for (const Option* option : options) keys.emplace_back(option->name);
  return usage_error(
      fmt::format("unknown key '{}'", key),
      options::suggest(key, keys, "the keys are the long options that --help lists"));
}

Result<> add_key(std::string_view key, const toml::node& node,
                 std::span<const Option* const> options, std::vector<Assignment>& values) {
  if (node.is_table() || node.is_array_of_tables()) {
    return usage_error(fmt::format("'{}' is a section, and this file has none", key),
                       "write every key at the top level, with no [heading] above it");
  }
  const auto option = std::ranges::find(options, key, &Option::name);
  if (option == options.end()) return unknown_key(key, options);
  if (auto added = add_values(**option, node, values); !added) return added.error().within(key);
  return {};
}

Result<std::vector<Assignment>> values_of(const toml::table& table, const std::string& path,
                                          std::span<const Option* const> options) {
  std::vector<std::pair<std::size_t, std::string_view>> keys;
  for (const auto& [key, node] : table) keys.emplace_back(key.source().begin.line, key.str());
  std::ranges::sort(keys);
  std::vector<Assignment> values;
  for (const auto& [line, key] : keys) {
    if (auto added = add_key(key, table.at(key), options, values); !added) {
      return added.error().within(config_place(path, line));
    }
  }
  return values;
}

}  // namespace

Result<std::vector<Assignment>> parse_config(std::string_view text, const std::string& path,
                                             std::span<const Option* const> options) {
  PROCTAP_TRY(check_limits(text, path));
  try {
    return values_of(toml::parse(text), path, options);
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
