#include "catalog/function_listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/diagnostics.h"
#include "catalog/listing.h"
#include "catalog/signature.h"

namespace proctap::catalog {
namespace {

using Json = nlohmann::ordered_json;

struct Listed {
  const Site* entry = nullptr;  // or the site that was skipped
  std::vector<const Site*> exits{};

  [[nodiscard]] const FunctionSite& function() const { return *entry->function; }

  [[nodiscard]] std::string result() const {
    if (!function().step.in_span) return {};
    const bool is_void = exits.empty() || exits[0]->function->parameters.empty();
    return is_void ? "void" : format_type(exits[0]->function->parameters, 0);
  }
};

// Sorted by name. A function's exits come before its entry.
std::vector<Listed> functions_in(const FileSites& file) {
  std::vector<Listed> all;
  std::map<std::pair<std::string_view, std::uint8_t>, std::vector<const Site*>> exits;
  for (const Site& site : file.sites) {
    if (!site.function) continue;
    const CallStep& step = site.function->step;
    std::vector<const Site*>& own = exits[{site.name, step.variant}];
    if (step.kind == CallStep::Kind::exit) own.push_back(&site);
    if (step.kind == CallStep::Kind::entry) all.push_back({&site, std::exchange(own, {})});
  }
  for (const Site& site : file.skipped) {
    if (site.function) all.push_back({&site});
  }
  std::ranges::stable_sort(
      all, {}, [](const Listed& each) -> auto& { return each.entry->name; });
  return all;
}

std::string hex(std::uint64_t number) { return fmt::format("{:#x}", number); }

Json args_json(const Site& site) {
  const std::vector<Parameter>& parameters = site.function->parameters;
  Json args = Json::array();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    Json arg{{"name", parameters[i].name}, {"type", format_type(parameters, i)}};
    const Operand& operand = site.operands[i];
    if (operand.kind == Operand::Kind::unsupported) {
      arg["unsupported"] = operand.problem;
    } else {
      arg["operand"] = operand.text;
    }
    args.push_back(std::move(arg));
  }
  return args;
}

}  // namespace

std::string format_function_table(const std::string& path, std::optional<std::int32_t> pid,
                                  const FileSites& file) {
  const std::vector<Listed> functions = functions_in(file);
  if (functions.empty()) return {};
  std::size_t width = std::string_view("FUNCTION").size();
  for (const Listed& each : functions) width = std::max(width, each.entry->name.size());
  const auto row = [&](std::string_view name, std::string_view address, std::string_view rest) {
    return fmt::format("{:<{}}  {:>10}  {}\n", printable(name), std::min(width, kWidestNameColumn),
                       address, rest);
  };
  std::string table = printable(path) + (pid ? fmt::format(" (pid {})\n", *pid) : "\n");
  table += row("FUNCTION", "PROBE", "ARGUMENTS");
  for (const Listed& each : functions) {
    const Site& entry = *each.entry;
    const std::vector<Parameter>& parameters = each.function().parameters;
    std::string arguments = parameters.empty() ? "-" : format_parameters(parameters);
    if (!each.result().empty()) arguments += " -> " + each.result();
    table += row(entry.name, hex(entry.address), arguments);
    if (!entry.flaw.empty()) table += fmt::format("    It cannot be traced: {}\n", entry.flaw);
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (entry.operands[i].kind != Operand::Kind::unsupported) continue;
      table += fmt::format("    {} is unsupported: {}\n", parameters[i].name,
                           printable(entry.operands[i].problem));
    }
  }
  return table;
}

std::string format_function_json(const std::string& path, std::optional<std::int32_t> pid,
                                 const FileSites& file) {
  std::string lines;
  for (const Listed& each : functions_in(file)) {
    const Site& entry = *each.entry;
    Json line{{"provider", entry.provider},
              {"name", entry.name},
              {"module", each.function().module},
              {"file", path}};
    if (pid) line["pid"] = *pid;
    line["build_id"] = file.build_id.empty() ? Json() : Json(file.build_id);
    line["signature"] = format_parameters(each.function().parameters);
    line["args"] = args_json(entry);
    line["result"] = each.result().empty() ? Json() : Json(each.result());
    line["address"] = hex(entry.address);
    line["offset"] = hex(entry.offset);
    line["returns"] = Json::array();
    for (const Site* exit : each.exits) line["returns"].push_back(hex(exit->address));
    if (!entry.flaw.empty()) line["unsupported"] = entry.flaw;
    // As ASCII, so that no character of a file's own text can steer a terminal.
    lines += line.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
  }
  return lines;
}

}  // namespace proctap::catalog
