#include "cli/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/files.h"
#include "cli/config_file.h"
#include "cli/rows/rows.h"

namespace proctap::cli {
namespace {

// Finding the line of a mistake costs one validation for each value that is tried.
constexpr std::size_t kMostValuesTried = 200;

struct Config {
  std::string path{};
  std::vector<Assignment> values{};

  [[nodiscard]] std::string place_of(const Assignment& value) const {
    if (value.line == 0) return value.option->flag();
    return fmt::format("{}: {}", config_place(path, value.line), value.option->name);
  }
};

Result<> store_all(const Config& config, std::span<const Assignment> values, Request& request) {
  std::set<const Option*> seen;
  for (const Assignment& value : values) {
    const bool is_first = seen.insert(value.option).second;
    if (auto stored = value.option->store(request, value.value, is_first); !stored) {
      return stored.error().within(config.place_of(value));
    }
  }
  return {};
}

Result<Request> assemble(const Invocation& invocation, const Config& config) {
  Request request;
  PROCTAP_TRY(store_all(config, config.values, request));
  PROCTAP_TRY(store_all(config, invocation.assignments, request));
  Options& options = request.options;
  options.collect = request.output.append = invocation.verb->id == VerbId::collect;
  if (invocation.verb->operands == Operands::command && !invocation.operands.empty()) {
    options.command.argv = invocation.operands;
    options.command.stdout_to_stderr = request.output.path.empty();
  }
  return request;
}

std::vector<const Option*> config_keys(const Verb& verb) {
  std::vector<const Option*> keys = verb.options();
  std::erase_if(keys, [](const Option* option) { return option->name.empty(); });
  for (const auto& row : config_rows()) {
    std::erase_if(keys, [&](const Option* option) { return option->name == row.usage.name; });
  }
  return keys;
}

// The file's values for the options that no flag sets. The others must still be well formed.
Result<Config> read_config(const Invocation& invocation, const std::string& path) {
  const auto text = read_file(path, kLargestConfig + 1);
  if (!text) return usage_error(text.error().cause, "--config needs a TOML file that you can read");
  auto values = parse_config(*text, path, config_keys(*invocation.verb));
  PROCTAP_TRY(values);
  Config config{path, std::move(*values)};
  Request scratch;
  PROCTAP_TRY(store_all(config, config.values, scratch));
  std::erase_if(config.values, [&](const Assignment& value) {
    return std::ranges::count(invocation.assignments, value.option, &Assignment::option) != 0;
  });
  return config;
}

// The validator knows nothing of lines. So values are taken away from the end of the file until
// its complaint changes: the last one taken completes the mistake.
Error locate(const Error& error, const Invocation& invocation, Config config,
             const Validator& validate) {
  for (std::size_t tried = 0; !config.values.empty(); ++tried) {
    if (tried == kMostValuesTried) return error.within(config.path);
    const std::size_t line = config.values.back().line;
    config.values.pop_back();
    const auto request = assemble(invocation, config);
    const Result<> verdict = request ? validate(*request) : Result<>(request.error());
    if (verdict || verdict.error().cause != error.cause) {
      return error.within(config_place(config.path, line));
    }
  }
  return error;
}

}  // namespace

Result<Request> request_from_flags(const Invocation& invocation) {
  return assemble(invocation, {});
}

Result<Request> load_request(const Invocation& invocation, const Validator& validate) {
  const auto flags = request_from_flags(invocation);
  PROCTAP_TRY(flags);
  const auto config = flags->config.empty() ? Config{} : read_config(invocation, flags->config);
  PROCTAP_TRY(config);
  auto request = assemble(invocation, *config);
  PROCTAP_TRY(request);
  if (auto valid = validate(*request); !valid) {
    return locate(valid.error(), invocation, *config, validate);
  }
  return request;
}

}  // namespace proctap::cli
