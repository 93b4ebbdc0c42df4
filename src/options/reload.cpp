#include "options/reload.h"

#include "base/errors.h"
#include "options/tracing.h"

namespace proctap::options {

Result<> check_reloadable(const Options& running, const Options& next) {
  if (!running.collect || !next.collect) {
    return usage_error("only a collector can be reloaded", "set Options::collect");
  }
  return check_fixed(tracing_rows(), running, next);
}

}  // namespace proctap::options
