// Turns the chosen sites of a file into probes, and notes which wishes have been met.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "catalog/selection.h"
#include "kernel/linker.h"
#include "trace/code_files.h"
#include "trace/marker_table.h"
#include "trace/where.h"

namespace proctap::trace {

struct Plan {
  std::vector<kernel::Probe> probes{};
  std::vector<std::shared_ptr<const Spec>> specs{};  // one for each probe
  std::uint64_t shadowed_semaphore = 0;              // the offset of one, if there is any
};

class Planner {
 public:
  static Result<Planner> create(const Options& options, MarkerTable& table, Emitter& emitter);

  // What is wrong with a site gets a warning.
  Plan plan(const CodeFile& file);

  // Whether --where, --by and --spans fit the markers so far. A name that none has is a mistake
  // only once every pattern has matched, or if `final`.
  [[nodiscard]] Result<> check_fit(bool final) const;

  [[nodiscard]] bool all_matched() const;
  [[nodiscard]] bool may_match_again() const;
  // The patterns that have matched nothing, each with the reason.
  [[nodiscard]] std::vector<std::pair<std::string_view, Error>> unmatched() const;

 private:
  Planner(const Options& options, catalog::Selection selection, std::vector<Condition> conditions,
          MarkerTable& table, Emitter& emitter);
  void remember(const CodeFile& file);
  Result<std::shared_ptr<const Spec>> specify(const Site& site, const catalog::Signature& signature,
                                              std::uint64_t shift);
  void add_conditions(Spec& spec);

  Options options_;
  catalog::Selection selection_;
  std::vector<Condition> conditions_;
  MarkerTable* table_;
  Emitter* emitter_;

  std::vector<bool> matched_;
  std::set<std::string> seen_markers_, seen_paths_, argument_names_;
  std::optional<Error> mistake_;
  bool has_span_ = false;
};

}  // namespace proctap::trace
