// proctap's commands. They are called verbs here, since "command" is what `trace` launches.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "cli/option.h"

namespace proctap::cli {

enum class VerbId : std::uint8_t {
  trace,
  collect,
  top,
  reload,
  list,
  show,
  report,
  export_,
  doctor
};

// What may follow the options.
enum class Operands : std::uint8_t { none, files, command };

struct Example {
  std::string_view purpose;
  std::string_view line;
};

struct Verb {
  VerbId id;
  std::string_view name;
  std::string_view summary;
  std::string_view description;
  Operands operands;
  std::vector<OptionGroup> groups;
  std::vector<Example> examples;

  [[nodiscard]] std::vector<const Option*> options() const;
};

std::span<const Verb> verbs();

// Null if there is none of that name.
const Verb* find_verb(std::string_view name);

}  // namespace proctap::cli
