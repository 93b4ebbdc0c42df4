// The options of `trace` and `collect` that say where events go. A reload opens the output anew,
// so it can change any of them whose row is not `fixed`.
#include "cli/rows/rows.h"
#include "options/values.h"

namespace proctap::cli {

using namespace options;

namespace {

constexpr std::string_view kFormatChoices =
    "json text bare otlp";  // in the order of output::Format

}  // namespace

Rows<output::Settings> output_rows() {
  return {
      {.usage = {.name = "output",
                 .letter = 'o',
                 .value = "FILE",
                 .help = "write events to this file, not to standard output; trace truncates it "
                         "and collect appends",
                 .completion = Completion::file},
       .store = PROCTAP_STORE(store_output, path)},
      {.usage = {.name = "format",
                 .value = "FORMAT",
                 .help = "json, text, bare for the marker messages alone, or otlp for "
                         "OpenTelemetry (default json)",
                 .choices = kFormatChoices},
       .store = PROCTAP_STORE(store_choice, format, kFormatChoices)},
      {.usage = {.name = "", .letter = 't', .help = "the same as --format text"},
       .store =
           [](output::Settings& settings, std::string_view) {
             return store_choice(settings.format, "text", kFormatChoices);
           }},
      {.usage = {.name = "rotate-size",
                 .value = "SIZE",
                 .help = "begin a new file at this size; older ones are FILE.1, FILE.2 and so on"},
       .store = PROCTAP_STORE(store_size, rotate_size.emplace())},
      {.usage = {.name = "rotate-interval", .value = "TIME", .help = "begin a new file this often"},
       .store = PROCTAP_STORE(store, rotate_interval)},
      {.usage = {.name = "rotate-keep", .value = "N", .help = "older files to keep (default 5)"},
       .store = PROCTAP_STORE(store, rotate_keep)},
      {.usage = {.name = "rotate-compress", .help = "compress older files to FILE.1.zst and so on"},
       .store = PROCTAP_STORE(store, rotate_compress)},
      {.usage = {.name = "metrics-file",
                 .value = "FILE",
                 .help = "keep Prometheus metrics in this file",
                 .completion = Completion::file},
       .store = PROCTAP_STORE(store, metrics_file)},
      {.usage = {.name = "metrics-keys",
                 .value = "N",
                 .help =
                     "with --stats, give up to N keys of --by their own labels in those metrics"},
       .store = PROCTAP_STORE(store, metrics_keys)},
      {.usage = {.name = "label",
                 .value = "KEY=VALUE",
                 .help = "add this label to start and to every metric",
                 .repeats = true},
       .store = PROCTAP_STORE(output::store_label, labels),
       .fixed = PROCTAP_FIXED(labels)},
      {.usage = {.name = "host",
                 .value = "NAME",
                 .help = "the host's name in start (default: the machine's own)"},
       .store = PROCTAP_STORE(output::store_host, host),
       .fixed = PROCTAP_FIXED(host)},
  };
}

}  // namespace proctap::cli
