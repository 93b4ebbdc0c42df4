// --where in the kernel: turns the expression of base/where.h into the steps of filter_wire.h.
//
// A span is judged as one hit, with the arguments of both its ends. Its start rejects it if no end
// could make it pass. Its end tests the rest, and recalls what held at the start where an
// alternative reaches across the two. A name that both ends have must hold at both.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/where.h"
#include "hits/spec.h"

namespace proctap::hits {

// One end of a span.
struct SpanEnd {
  std::string name;  // "provider:span"
  bool is_start = false;
};

class Filters {
 public:
  using Warn = std::function<void(const Error&)>;

  // `longest` is the most bytes that are read of a text.
  Filters(where::Expression expression, std::uint64_t longest, Warn warn);

  [[nodiscard]] bool empty() const { return expression_.conditions.empty(); }

  // Call it for both ends of a span before either is given its filter.
  void note_end(const SpanEnd& end, std::span<const Parameter> parameters);

  // Gives a spec that has its arguments the filter for them, if a condition applies. A condition
  // that is an error does not hold.
  Result<> add_to(Spec& spec, const std::optional<SpanEnd>& end);

  // Warns of each part of the expression that applies to some of the markers so far, but not to
  // all.
  void warn_of_unfiltered() const;

  // An error if a condition has applied to no marker. `known` are the names that they have.
  [[nodiscard]] Result<> check_names(std::span<const std::string> known) const;

 private:
  struct SpanParameters {
    std::vector<Parameter> start, end;
  };
  // The markers and spans that one of the root's parts applies to, and those that it does not.
  struct Reach {
    std::set<std::string> filtered, unfiltered;
  };

  where::Expression expression_;
  std::uint64_t longest_;
  Warn warn_;
  std::map<std::string, SpanParameters> spans_;
  std::vector<Reach> reaches_;
  std::vector<bool> has_applied_;  // by condition
};

// `option` names an argument that is not among `known`.
Error unknown_argument(std::string_view option, const std::string& name,
                       std::span<const std::string> known);

}  // namespace proctap::hits
