#include "catalog/postgresql.h"

#include <algorithm>
#include <iterator>

#include "catalog/pattern.h"

namespace proctap::catalog {
namespace {

constexpr const char* kPostgresql = "postgresql";
constexpr const char* kStatement = "statement";

// Those with the text come first.
void add_statement_sites(std::vector<Site>& sites) {
  std::vector<Site> added;
  for (std::size_t step = 1; step < kStatementMarkers.size(); ++step) {
    for (const Site& site : sites) {
      if (site.provider != kPostgresql || site.name != kStatementMarkers.at(step)) continue;
      Site& copy = added.emplace_back(site);
      copy.name = kStatement;
      copy.statement_step = static_cast<StatementStep>(step);
      if (copy.statement_step != StatementStep::status || copy.operands.size() != 1) {
        copy.operands = {{.kind = Operand::Kind::value, .text = "8@$0"}};
      }
    }
  }
  std::ranges::move(added, std::back_inserter(sites));
}

bool has_status_marker(std::span<const Site> sites) {
  return std::ranges::any_of(sites, [](const Site& site) {
    return site.provider == kPostgresql &&
           site.name == kStatementMarkers[static_cast<std::size_t>(StatementStep::status)];
  });
}

}  // namespace

SiteSource with_statements(SiteSource source) {
  return [source = std::move(source)](int fd, const elf::FileOrigin& origin,
                                      const FunctionQuery& query) {
    auto file = source(fd, origin, query);
    if (file && (has_status_marker(file->sites) || has_status_marker(file->skipped))) {
      add_statement_sites(file->sites);
      add_statement_sites(file->skipped);
    }
    return file;
  };
}

bool chooses_statements(std::span<const std::string> patterns) {
  return std::ranges::any_of(patterns, [](const std::string& text) {
    const auto pattern = parse_pattern(text);
    return pattern && pattern->name == kStatement && pattern->allows_provider(kPostgresql);
  });
}

// PostgreSQL's own are known by their marker, since a signature may give them any name.
bool holds_sql(const Site& site, const Parameter& parameter) {
  if (parameter.type != ArgType::str && parameter.type != ArgType::bytes) return false;
  return parameter.name == "query" || parameter.name == "sql" ||
         (site.provider == kPostgresql &&
          (site.name.starts_with("query__") || site.name.starts_with(kStatement)));
}

}  // namespace proctap::catalog
