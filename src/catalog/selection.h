// The markers that the user chose, and what their arguments are called.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "catalog/signature.h"
#include "proctap/error.h"
#include "proctap/marker.h"
#include "sites/site.h"

namespace proctap::catalog {

struct SiteSignature {
  Signature signature;  // exactly one parameter for each of the operands
  std::optional<Error> warning{};
  bool exact_only = false;          // no glob chooses this marker, because arming it can do harm
  std::vector<Operand> operands{};  // the site's, and those of the signature's expressions
};

class Selection {
 public:
  // `patterns` as given to --marker, `defs` as given to --defs.
  static Result<Selection> create(std::span<const std::string> patterns,
                                  std::span<const std::string> defs);

  // The positions of the patterns that choose this site; empty if none does.
  [[nodiscard]] std::vector<std::size_t> patterns_choosing(const Site& site) const;

  // Whether the site has a name that the pattern allows, even if a glob may not choose it.
  [[nodiscard]] bool pattern_fits(std::size_t pattern, const Site& site) const;

  // From the command line, --defs, the catalog or the note, in that order. The span role comes
  // from a catalog or from the name's suffix, whether or not the partner exists.
  [[nodiscard]] SiteSignature signature_of(const Site& site) const;

  // Whether a pattern that has matched in one file may well match in another: it is a glob, and
  // not for a provider of the built-in catalog.
  [[nodiscard]] bool is_open_ended(std::size_t pattern) const;

  // The parameter names of all that the patterns can choose, sorted. None if a pattern could
  // choose a marker without a known signature, so that only its file can tell. The argN that
  // follow a short inline signature are not among them.
  [[nodiscard]] std::optional<std::vector<std::string>> known_parameter_names() const;

  // Why a pattern chose nothing: near names from `seen` ("provider:name" of every marker in the
  // files looked at), or how to get a build with markers for a runtime among `paths`.
  [[nodiscard]] Error explain_unmatched(std::size_t pattern, std::span<const std::string> seen,
                                        std::span<const std::string> paths) const;

 private:
  struct Data;
  explicit Selection(std::shared_ptr<const Data> data) : data_(std::move(data)) {}
  std::shared_ptr<const Data> data_;
};

}  // namespace proctap::catalog
