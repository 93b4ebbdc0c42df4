#include "cli/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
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
Result<std::vector<ConfigSection>> read_config(const Invocation& invocation,
                                               const std::string& path) {
  if (path.empty()) return std::vector<ConfigSection>(1);
  const auto text = read_file(path, kLargestConfig + 1);
  if (!text) return usage_error(text.error().cause, "--config needs a TOML file that you can read");
  auto sections = parse_config(*text, path, config_keys(*invocation.verb));
  PROCTAP_TRY(sections);
  for (ConfigSection& section : *sections) {
    Request scratch;
    PROCTAP_TRY(store_all({path}, section.values, scratch));
    std::erase_if(section.values, [&](const Assignment& value) {
      return std::ranges::count(invocation.assignments, value.option, &Assignment::option) != 0;
    });
  }
  return sections;
}

// A job's key replaces all of the top level's values for it.
Config with_defaults(const ConfigSection& job, Config defaults) {
  std::erase_if(defaults.values, [&](const Assignment& value) {
    return std::ranges::count(job.keys, value.option) != 0;
  });
  defaults.values.insert(defaults.values.end(), job.values.begin(), job.values.end());
  return defaults;
}

std::string stream_of(const std::string& path) {
  std::error_code ignored;  // opening the file tells of that
  const std::filesystem::path whole = std::filesystem::absolute(path, ignored);
  const std::string real = std::filesystem::weakly_canonical(whole, ignored);
  return path.empty() ? "-" : real.empty() ? path : real;
}

Result<> check_sharing(const JobRequest& job, std::span<const JobRequest> earlier) {
  for (const JobRequest& other : earlier) {
    output::Settings settings = other.output;
    settings.path = job.output.path;  // it may be spelled in another way
    if (other.stream == job.stream && settings != job.output) {
      return usage_error(
          fmt::format("it shares the output of job '{}', but not all of its settings", other.name),
          "set format, rotation, metrics and labels at the top level, or give this job an output "
          "of its "
          "own");
    }
    for (const auto& [metrics, events] :
         {std::pair(&job.output, &other.output), std::pair(&other.output, &job.output)}) {
      if (!metrics->metrics_file.empty() &&
          stream_of(metrics->metrics_file) == stream_of(events->path)) {
        return usage_error(
            fmt::format("it and job '{}' use one file for metrics and for events", other.name),
            "give each its own");
      }
    }
  }
  return {};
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

Result<JobRequest> load_job(const Invocation& invocation, const Config& config,
                            const std::string& name, const Validator& validate) {
  auto request = assemble(invocation, config);
  PROCTAP_TRY(request);
  JobRequest job{name, request->options, request->output};
  if (auto valid = validate(*request); !valid) {
    return job.about(locate(valid.error(), invocation, config, validate));
  }
  return job;
}

}  // namespace

Result<Request> request_from_flags(const Invocation& invocation) {
  return assemble(invocation, {});
}

Result<Request> load_request(const Invocation& invocation, const Validator& validate) {
  const auto flags = request_from_flags(invocation);
  PROCTAP_TRY(flags);
  const auto sections = read_config(invocation, flags->config);
  PROCTAP_TRY(sections);
  const Config top{flags->config, sections->front().values};
  auto request = assemble(invocation, top);
  PROCTAP_TRY(request);
  const bool has_jobs = sections->size() > 1;
  if (has_jobs && !request->options.command.argv.empty()) {
    return usage_error(flags->config + " has jobs, and they cannot share a command",
                       "select processes with exe, cgroup or pid, and start the command yourself");
  }
  for (const ConfigSection& section : std::span(*sections).subspan(has_jobs ? 1 : 0)) {
    auto job = load_job(invocation, with_defaults(section, top), section.job, validate);
    PROCTAP_TRY(job);
    const std::string stream = stream_of(job->output.path);
    if (stream != stream_of(request->output.path)) job->stream = stream;
    if (auto shared = check_sharing(*job, request->jobs); !shared) {
      return job->about(shared.error()).within(config_place(top.path, section.line));
    }
    request->jobs.push_back(std::move(*job));
  }
  return request;
}

}  // namespace proctap::cli
