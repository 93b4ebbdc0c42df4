// The options of `reload`, `list` and `doctor`, and those that name and check a configuration file.
#include "cli/rows/rows.h"
#include "options/tracing.h"
#include "options/values.h"

namespace proctap::cli {

using namespace options;

Rows<Request> config_rows() {
  return {
      {.usage =
           {.name = "config",
            .value = "FILE",
            .help =
                "read options from this TOML file, in which each key is a long option; flags win",
            .completion = Completion::file},
       .store = PROCTAP_STORE(store, config)},
      {.usage = {.name = "check", .help = "check the options and exit; needs no privileges"},
       .store = PROCTAP_STORE(store, check)},
  };
}

Rows<Request> reload_rows() {
  return {{.usage = {.name = "pid",
                     .letter = 'p',
                     .value = "PID",
                     .help = "the collector's process",
                     .completion = Completion::pid},
           .store = PROCTAP_STORE(store_pids, options.selectors.pids)}};
}

Rows<Request> list_rows() {
  return {
      {.usage = {.name = "pid",
                 .letter = 'p',
                 .value = "PID[,PID...]",
                 .help = "list the markers of these processes and their libraries",
                 .repeats = true,
                 .completion = Completion::pid},
       .store = PROCTAP_STORE(store_pids, options.selectors.pids)},
      {.usage = {.name = "marker",
                 .letter = 'm',
                 .value = "PATTERN",
                 .help = "only the markers that match [PROVIDER:]NAME",
                 .repeats = true},
       .store = PROCTAP_STORE(store, options.markers)},
      {.usage = {.name = "function",
                 .letter = 'F',
                 .value = "PATTERN",
                 .help = "the functions that match [FILE:]NAME, in place of the markers",
                 .repeats = true},
       .store = PROCTAP_STORE(store, options.functions)},
      {.usage = {.name = "binary",
                 .value = "FILE",
                 .help = "the same as naming FILE",
                 .repeats = true,
                 .completion = Completion::file},
       .store = PROCTAP_STORE(store, options.binaries)},
      {.usage = kDefsUsage, .store = PROCTAP_STORE(store, options.defs)},
      {.usage = kJsonUsage, .store = PROCTAP_STORE(store, json)},
  };
}

Rows<Request> doctor_rows() { return {{.usage = kJsonUsage, .store = PROCTAP_STORE(store, json)}}; }

}  // namespace proctap::cli
