// Turns the chosen sites of a file into probes, and remembers which patterns have matched.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "attach/code_file.h"
#include "catalog/function_search.h"
#include "catalog/selection.h"
#include "hits/filter.h"
#include "hits/marker_table.h"
#include "kernel/links.h"

namespace proctap::attach {

enum class Scope : std::uint8_t {
  file,     // one link covers every process, those that do not exist yet too
  process,  // each target gets a link of its own, which leaves the others untouched
};

// How one file is to be armed.
struct Plan {
  // Why some chosen sites will give no hits. Each is a gap while the file is in use.
  struct Flaw {
    GapReason reason;
    Error why;
  };

  Scope scope = Scope::file;
  bool spares_others = false;  // a process that would need a file-wide link goes without one
  std::vector<kernel::Probe> probes{};
  std::vector<std::shared_ptr<const hits::Spec>> specs{};  // one for each probe
  // The offset of a semaphore whose page is mapped twice, or 0. See semaphores.h.
  std::uint64_t shadowed_semaphore = 0;
  std::vector<Flaw> flaws{};  // at most one for each reason
  // Some, or all, of the chosen sites stand in for markers that a program lacks.
  bool has_stand_ins = false, has_only_stand_ins = false;
};

// What the options say about markers and functions, parsed.
struct Choice {
  static Result<Choice> parse(const Options& options);

  Options options;
  catalog::Selection selection;
  where::Expression expression;
  FunctionQuery functions;
};

class Planner {
 public:
  Planner(Choice choice, const kernel::Links& links, hits::MarkerTable& table,
          emit::Emitter& emitter);

  // What is wrong with a site gets a warning, or is a flaw of the plan.
  Plan plan(const CodeFile& file);
  // For a file that needs no plan: its path can help to explain a pattern that matches nothing.
  void remember(const CodeFile& file);

  // What files must have been read with.
  [[nodiscard]] const FunctionQuery& functions() const { return query_; }

  // The scope of a file that has no reason to differ.
  [[nodiscard]] Scope usual_scope() const;

  // Whether --where, --by, --sum and --spans fit the markers so far. A name that none has is a
  // mistake only once every pattern has matched, or if `final`.
  [[nodiscard]] Result<> check_fit(bool final) const;

  [[nodiscard]] bool all_matched() const;
  [[nodiscard]] bool may_match_again() const;
  // The patterns that have matched nothing, each with the reason.
  [[nodiscard]] std::vector<std::pair<std::string_view, Error>> unmatched() const;

 private:
  [[nodiscard]] bool chooses(const Site& site) const;
  [[nodiscard]] catalog::SiteSignature signature_of(const Site& site) const;
  Result<std::shared_ptr<const hits::Spec>> specify(const Site& site,
                                                    const catalog::SiteSignature& meaning,
                                                    std::uint64_t shift);
  void note_span_ends(std::span<const Site* const> chosen);
  void note_skipped(const CodeFile& file, const Site& site, Plan& plan);
  void note_plugin_host(const CodeFile& file, const PluginHost& host, const Plan& plan);

  Options options_;
  catalog::Selection selection_;
  hits::Filters filters_;
  FunctionQuery query_;
  catalog::FunctionSearch search_;
  const kernel::Links* links_;
  hits::MarkerTable* table_;
  emit::Emitter* emitter_;

  std::vector<bool> matched_;  // by marker pattern
  std::set<std::string> seen_markers_, seen_paths_, argument_names_;
  std::optional<Error> mistake_;
  std::map<std::size_t, Error> refusals_;  // by the marker pattern that chose a skipped site
  bool has_span_ = false, has_masked_ = false;
  bool awaits_plugins_ = false;  // a program may load some that have chosen sites
};

}  // namespace proctap::attach
