#include "catalog/listing.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "base/diagnostics.h"

namespace proctap::catalog {
namespace {

using Json = nlohmann::ordered_json;

std::size_t count_semaphores(const ListedMarker& marker) {
  return static_cast<std::size_t>(
      std::count_if(marker.sites.begin(), marker.sites.end(),
                    [](const Site& site) { return site.semaphore_offset != 0; }));
}

// The first site's operand that cannot be evaluated, and at how many sites that is so.
struct Trouble {
  const Operand* first = nullptr;
  std::size_t sites = 0;
};

Trouble trouble_with(const ListedMarker& marker, std::size_t position) {
  Trouble trouble;
  for (const Site& site : marker.sites) {
    const Operand& operand = site.operands[position];
    if (operand.kind == Operand::Kind::unsupported && trouble.sites++ == 0)
      trouble.first = &operand;
  }
  return trouble;
}

bool stands_in(const ListedMarker& marker) {
  return marker.sites[0].beam && marker.sites[0].beam->stands_in;
}

std::string title_of(const ListedMarker& marker) {
  return printable(marker.sites[0].provider + ":" + marker.sites[0].name);
}

std::vector<std::string> remarks_on(const ListedMarker& marker) {
  const Signature& signature = marker.meaning.signature;
  std::vector<std::string> remarks;
  if (!signature.description.empty()) remarks.push_back(signature.description);
  if (stands_in(marker)) {
    remarks.emplace_back("The VM has no such marker, so the drivers' callbacks are probed.");
  }
  if (marker.meaning.exact_only) remarks.emplace_back("No glob chooses it: give its exact name.");
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    const auto [operand, sites] = trouble_with(marker, i);
    if (operand == nullptr) continue;
    const std::size_t all = marker.sites.size();
    remarks.push_back(fmt::format("{} is unsupported{} ({}): {}", signature.parameters[i].name,
                                  sites == all ? "" : fmt::format(" at {} of {} sites", sites, all),
                                  operand->text, operand->problem));
  }
  return remarks;
}

Json args_json(const ListedMarker& marker) {
  const std::vector<Parameter>& parameters = marker.meaning.signature.parameters;
  Json args = Json::array();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    Json arg{{"name", parameters[i].name}, {"type", format_type(parameters, i)}};
    if (const Operand* operand = trouble_with(marker, i).first)
      arg["unsupported"] = operand->problem;
    for (const auto& [value, name] : parameters[i].names) {
      const bool is_signed = parameters[i].type == ArgType::integer;
      arg["names"][is_signed ? std::to_string(value)
                             : std::to_string(static_cast<std::uint64_t>(value))] = name;
    }
    args.push_back(std::move(arg));
  }
  return args;
}

Json site_json(const Site& site) {
  const auto hex = [](std::uint64_t number) { return fmt::format("{:#x}", number); };
  Json operands = Json::array();
  for (const Operand& operand : site.operands) operands.push_back(operand.text);
  return {
      {"address", hex(site.address)},
      {"offset", hex(site.offset)},
      {"semaphore_offset", site.semaphore_offset == 0 ? Json() : Json(hex(site.semaphore_offset))},
      {"operands", std::move(operands)}};
}

Json marker_json(const ListedMarker& marker, const Listing& listing) {
  const Signature& signature = marker.meaning.signature;
  Json line{{"provider", marker.sites[0].provider},
            {"name", marker.sites[0].name},
            {"file", listing.path}};
  if (listing.pid) line["pid"] = *listing.pid;
  line["build_id"] = listing.build_id.empty() ? Json() : Json(listing.build_id);
  line["signature"] = format_parameters(signature.parameters);
  line["args"] = args_json(marker);
  line["description"] = signature.description.empty() ? Json() : Json(signature.description);
  line["span"] = signature.span ? Json(signature.span->name) : Json();
  line["exact_only"] = marker.meaning.exact_only;
  if (stands_in(marker)) line["via"] = "functions";
  line["semaphore"] = count_semaphores(marker) != 0;
  line["sites"] = marker.sites.size();
  for (const Site& site : marker.sites) line["locations"].push_back(site_json(site));
  return line;
}

}  // namespace

std::vector<ListedMarker> group_sites(std::vector<Site> sites, const Selection& selection) {
  std::erase_if(
      sites, [](const Site& site) { return site.function || (site.beam && site.beam->is_hidden); });
  std::set<std::pair<std::string, std::string>> names;
  for (const Site& site : sites) names.emplace(site.provider, site.name);
  std::map<std::tuple<std::string, std::string, std::string>, ListedMarker> groups;
  for (Site& site : sites) {
    SiteSignature meaning = selection.signature_of(site);
    site.operands = std::move(meaning.operands);
    std::optional<SpanRole>& span = meaning.signature.span;
    if (span && !names.contains({site.provider, span->partner})) span.reset();
    if (site.is_in_own_span()) span = {.name = site.name, .is_start = true};
    auto key =
        std::tuple(site.provider, site.name, format_parameters(meaning.signature.parameters));
    const auto group = groups.try_emplace(std::move(key), ListedMarker{std::move(meaning)}).first;
    group->second.sites.push_back(std::move(site));
  }
  std::vector<ListedMarker> markers;
  markers.reserve(groups.size());
  for (auto& [key, marker] : groups) markers.push_back(std::move(marker));
  return markers;
}

std::string format_table(const Listing& listing) {
  std::size_t width = 0;
  for (const ListedMarker& marker : listing.markers) {
    width = std::max(width, title_of(marker).size());
  }
  width = std::clamp(width, std::string_view("MARKER").size(), kWidestNameColumn);
  const auto row = [&](std::string_view title, std::string_view sites, std::string_view semaphore,
                       std::string_view arguments) {
    return fmt::format("{:<{}}  {:>5}  {:<9}  {}\n", title, width, sites, semaphore, arguments);
  };
  std::string table = printable(listing.path);
  if (listing.pid) table += fmt::format(" (pid {})", *listing.pid);
  table += '\n';
  table += row("MARKER", "SITES", "SEMAPHORE", "ARGUMENTS");
  for (const ListedMarker& marker : listing.markers) {
    const std::size_t guarded = count_semaphores(marker);
    const std::string_view some = guarded == marker.sites.size() ? "yes" : "some";
    const std::string arguments = format_parameters(marker.meaning.signature.parameters);
    table += row(title_of(marker), std::to_string(marker.sites.size()), guarded == 0 ? "no" : some,
                 arguments.empty() ? "-" : arguments);
    for (const std::string& remark : remarks_on(marker))
      table += fmt::format("    {}\n", printable(remark));
  }
  return table;
}

std::string format_json(const Listing& listing) {
  std::string lines;
  for (const ListedMarker& marker : listing.markers) {
    // As ASCII, so that no character of a file's own text can steer a terminal.
    lines +=
        marker_json(marker, listing).dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
  }
  return lines;
}

}  // namespace proctap::catalog
