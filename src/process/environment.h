// --env: from the kernel's NUL-separated bytes to the chosen variables, with secrets blanked.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "process/argv.h"
#include "proctap/event.h"
#include "proctap/options.h"

namespace proctap::process {

class EnvironmentReader {
 public:
  static constexpr std::size_t kMostVariables = 256;

  explicit EnvironmentReader(const Options& options)
      : patterns_(options.env), longest_value_(options.max_string), argv_(options) {}

  // None without --env. The result is valid until the next call, and for as long as `bytes`.
  std::optional<Environment> read(Text bytes);

 private:
  bool is_secret(const std::string& name, std::string_view value, bool is_cut);

  std::vector<std::string> patterns_;
  std::size_t longest_value_;
  ArgvReader argv_;
  std::vector<NamedText> variables_;
};

}  // namespace proctap::process
