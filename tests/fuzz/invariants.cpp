#include "invariants.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "beam/beam_file.h"
#include "catalog/catalog.h"
#include "catalog/function_pattern.h"
#include "catalog/pattern.h"
#include "catalog/selection.h"
#include "elf/symbolizer.h"
#include "functions/arguments.h"
#include "functions/function_file.h"
#include "memory_file.h"
#include "usdt/marker_file.h"
#include "usdt/nops.h"
#include "usdt/operand_parser.h"

#define RULES_OF(call) \
  if (const std::string_view broken = (call); !broken.empty()) return broken

namespace proctap::invariants {
namespace {

using namespace catalog;

// The BPF program indexes registers and shifts by these without asking again.
std::string_view of_operand(const Operand& operand, Arch arch) {
  const Register last = arch == Arch::x86_64 ? 19 : 32;
  RULE(operand.size != 0);
  RULE(!operand.is_wide() || operand.size == 16 || operand.kind != Operand::Kind::value);
  RULE(operand.base.value_or(0) <= last && operand.index.value_or(0) <= last);
  RULE(operand.scale_shift <= 4 && operand.right_shift % 8 == 0 && operand.right_shift < 64);
  RULE(operand.problem.empty() == (operand.kind != Operand::Kind::unsupported));
  RULE(operand.problem.empty() || (!operand.base && !operand.index));
  RULE(!operand.is_float || operand.size >= 4);
  return {};
}

std::string_view of_parameters(const std::vector<Parameter>& parameters) {
  RULE(parameters.size() <= kMaxArguments);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    RULE(position_of(parameters, parameters[i].name) == i);
    RULE(parameters[i].length.value_or(0) < parameters.size() && parameters[i].length != i);
  }
  const auto again = parse_parameters(format_parameters(parameters));
  RULE(again && *again == parameters);
  return {};
}

std::string_view of_site(const Site& site, Arch arch, std::string_view file) {
  RULE(site.offset < file.size() && !usdt::leading_nop(file.substr(site.offset), arch).empty());
  RULE(site.semaphore_offset % 2 == 0 && site.semaphore_offset + 2 <= file.size());
  RULE(!site.provider.empty() && !site.name.empty() && site.operands.size() <= kMaxArguments);
  for (const Operand& operand : site.operands) RULES_OF(of_operand(operand, arch));
  return {};
}

}  // namespace

std::string_view of_elf_file(std::string_view input) {
  const Fd fd = memory_file(input);
  // No debug file is below this path.
  const elf::FileOrigin origin{"/dev/null/input"};
  const auto file = usdt::read_marker_file(fd.get(), origin);
  RULE(file || file.error().cause.starts_with(origin.path));
  auto symbolizer = elf::Symbolizer::read(fd.get(), origin);
  if (!file) return {};
  RULE(symbolizer);
  for (const Site& site : file->sites) {
    RULES_OF(of_site(site, file->arch, input));
    const auto symbol = symbolizer->find(site.offset);
    RULE(!symbol || !symbol->function.empty());
  }
  const auto functions = functions::with_functions([&](int, const elf::FileOrigin&) {
    return FileSites{file->arch};
  })(fd.get(), origin, {{*catalog::parse_function_pattern("* -> void")}});
  RULE(functions);
  for (const Site& site : functions->sites) RULE(site.function && site.offset < input.size());
  const auto drivers = beam::with_beam([&](int, const elf::FileOrigin&, const FunctionQuery&) {
    return FileSites{file->arch};
  })(fd.get(), origin, {.beam = {true, true, true}});
  RULE(drivers);
  for (const Site& site : drivers->sites) RULE(site.beam && site.offset < input.size());
  return {};
}

std::string_view of_operands(std::string_view input) {
  const auto texts = usdt::split_operands(input, kMaxArguments);
  RULE(texts.size() <= kMaxArguments);
  for (const std::string_view text : texts) {
    for (const Arch arch : {Arch::x86_64, Arch::arm64}) {
      const usdt::ParsedOperand parsed = usdt::parse_operand(text, arch);
      RULE(parsed.operand.text == text);
      RULES_OF(of_operand(parsed.operand, arch));
      if (parsed.symbol.empty()) continue;
      for (const bool moves : {false, true}) {
        RULES_OF(of_operand(usdt::bind_symbol(parsed, {~0ULL >> 1U, 0x1000, moves}, arch), arch));
      }
    }
  }
  return {};
}

std::string_view of_pattern(std::string_view input) {
  const std::array patterns{std::string(input)};
  const auto selection = Selection::create(patterns, {});
  if (!selection) {
    RULE(selection.error().kind == ErrorKind::usage && !selection.error().hint.empty());
    return {};
  }
  const Site site{.provider = "python", .name = "line", .operands = std::vector<Operand>(3)};
  const SiteSignature meaning = selection->signature_of(site);
  RULE(meaning.signature.parameters.size() == meaning.operands.size());
  RULES_OF(of_parameters(meaning.signature.parameters));
  RULE(selection->patterns_choosing(site).empty() || parse_pattern(input)->name == "line");
  const std::array<std::string, 2> seen{"python:line", "app:request__start"};
  const std::array<std::string, 1> paths{"/bin/beam.smp"};
  RULE(!selection->explain_unmatched(0, seen, paths).hint.empty());
  const auto names = selection->known_parameter_names();
  RULE(!names || std::is_sorted(names->begin(), names->end()));
  return {};
}

std::string_view of_function_pattern(std::string_view input) {
  if (const auto expression = parse_expression(input)) {
    const auto again = parse_expression(format_expression(*expression));
    RULE(again && *again == *expression);
  }
  const auto pattern = parse_function_pattern(input);
  if (!pattern) {
    RULE(pattern.error().kind == ErrorKind::usage && !pattern.error().hint.empty());
    return {};
  }
  RULE(!pattern->name.empty() && (pattern->has_arrow || !pattern->result));
  for (const Argument& each : pattern->arguments.value_or(std::vector<Argument>())) {
    if (!each.expression) continue;
    const auto again = parse_expression(format_expression(*each.expression));
    RULE(again && *again == *each.expression);
  }
  for (const auto language : {functions::Language::c, functions::Language::go}) {
    for (const Arch arch : {Arch::x86_64, Arch::arm64}) {
      const auto call = functions::values_of(arch, {.language = language}, *pattern, nullptr);
      for (const functions::Values& values : {call.arguments, call.result}) {
        RULES_OF(of_parameters(values.parameters));
        RULE(values.parameters.size() <= values.operands.size());
        RULE(values.operands.size() <= kMaxArguments);
        for (const Operand& operand : values.operands) {
          RULES_OF(of_operand(operand, arch));
          RULE(operand.hops.size() <= kMostHops);
          RULE(operand.length.value_or(0) < values.operands.size());
        }
      }
    }
  }
  return {};
}

std::string_view of_catalog(std::string_view input) {
  const auto catalog = parse_catalog(input);
  if (!catalog) {
    const auto ends_line = [](char letter) { return letter == '\n' || letter == '\r'; };
    const long line = std::strtol(catalog.error().cause.c_str(), nullptr, 10);
    RULE(line >= 1 && line <= std::count_if(input.begin(), input.end(), ends_line) + 1);
    return {};
  }
  RULE(!catalog->empty());
  for (const auto& [provider, definitions] : *catalog) {
    for (const Definition& definition : definitions) {
      const Signature& signature = definition.signature;
      std::vector<Parameter> as_written = signature.parameters;
      for (Parameter& parameter : as_written) {
        RULE(parameter.names.empty() || parameter.type <= ArgType::unsigned_integer);
        parameter.names.clear();
      }
      RULES_OF(of_parameters(as_written));
      if (!signature.span) continue;
      for (const std::size_t key : signature.span->key) RULE(key < signature.parameters.size());
      RULE(!find_definitions(definitions, signature.span->partner).empty());
    }
  }
  return {};
}

}  // namespace proctap::invariants
